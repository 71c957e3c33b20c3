/* Both x86 levels are here: neither implies carry-less multiplication, so each function names what
 * it needs, and the CPU is asked for it. */
#include "kernel/x86/avx2.h"

#include <pthread.h>

#define NARROW __attribute__((target("pclmul")))
#define WIDE __attribute__((target("pclmul,avx512f,avx512vl,vpclmulqdq")))

enum {
    WORD = sizeof(uint64_t),
    STREAMS = 3, /* the instruction takes three cycles, and one can start in each */
    FEWEST_WORDS = 4,
    MOST_WORDS = 64, /* of one stream at a time */
    LANE = 16,
    BLOCK = 64,
    ROUND = 4 * BLOCK,
};

/* A product with factors[n - 1] is what 32 bits add to the word that lies n words further on. */
static uint64_t factors[2 * MOST_WORDS];

/* The exponent makes up for the product's one bit, and the 32 that summing a word adds. */
static void list_factors(void) {
    uint64_t power = crc32c_power(8 * WORD - 33);
    for (size_t index = 0; index < COUNT_OF(factors); index++) {
        factors[index] = power;
        power = _mm_crc32_u64(power, 0);
    }
}

ALWAYS_INLINE uint32_t sum_serially(uint64_t sum, const uint8_t *data, size_t size) {
    for (; size >= WORD; size -= WORD, data += WORD) {
        sum = _mm_crc32_u64(sum, load_le64(data));
    }
    for (; size > 0; size--) {
        sum = _mm_crc32_u8((uint32_t)sum, *data++);
    }
    return (uint32_t)sum;
}

NARROW ALWAYS_INLINE __m128i moved(uint64_t sum, size_t words) {
    return _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)sum),
                                _mm_cvtsi64_si128((int64_t)factors[words - 1]), 0);
}

NARROW ALWAYS_INLINE uint32_t sum_streams(uint64_t first, const uint8_t *data, size_t words) {
    uint64_t second = 0;
    uint64_t third = 0;
    for (size_t word = 0; word < words; word++) {
        first = _mm_crc32_u64(first, load_le64(data + word * WORD));
        second = _mm_crc32_u64(second, load_le64(data + (words + word) * WORD));
        third = _mm_crc32_u64(third, load_le64(data + (2 * words + word) * WORD));
    }
    const __m128i earlier = _mm_xor_si128(moved(first, 2 * words), moved(second, words));
    return (uint32_t)(third ^ _mm_crc32_u64(0, (uint64_t)_mm_cvtsi128_si64(earlier)));
}

NARROW static uint32_t crc32c_narrow(uint32_t sum, const uint8_t *data, size_t size,
                                     uint8_t *copy) {
    if (copy) {
        memcpy(copy, data, size);
    }
    for (size_t words; (words = MIN(size / STREAMS / WORD, MOST_WORDS)) >= FEWEST_WORDS;) {
        sum = sum_streams(sum, data, words);
        data += words * STREAMS * WORD;
        size -= words * STREAMS * WORD;
    }
    return sum_serially(sum, data, size);
}

/* For the two words of a lane that is to move so many bytes on. */
WIDE ALWAYS_INLINE __m128i lane_factors(size_t bytes) {
    return _mm_set_epi64x((int64_t)factors[bytes / WORD - 1], (int64_t)factors[bytes / WORD]);
}

WIDE ALWAYS_INLINE __m512i fold_block(__m512i earlier, size_t distance, __m512i later) {
    const __m512i by = _mm512_broadcast_i32x4(lane_factors(distance));
    return _mm512_ternarylogic_epi64(_mm512_clmulepi64_epi128(earlier, by, 0x00),
                                     _mm512_clmulepi64_epi128(earlier, by, 0x11), later, 0x96);
}

WIDE ALWAYS_INLINE __m128i fold_lane(__m128i earlier, size_t distance, __m128i later) {
    const __m128i by = lane_factors(distance);
    return _mm_ternarylogic_epi64(_mm_clmulepi64_si128(earlier, by, 0x00),
                                  _mm_clmulepi64_si128(earlier, by, 0x11), later, 0x96);
}

WIDE ALWAYS_INLINE __m512i take_block(const uint8_t *data, size_t offset, uint8_t *copy) {
    const __m512i block = _mm512_loadu_si512(data + offset);
    if (copy) {
        _mm512_storeu_si512(copy + offset, block);
    }
    return block;
}

WIDE ALWAYS_INLINE uint32_t sum_block(__m512i block) {
    __m128i lane = _mm512_extracti32x4_epi32(block, 3);
    lane = fold_lane(_mm512_extracti32x4_epi32(block, 2), LANE, lane);
    lane = fold_lane(_mm512_extracti32x4_epi32(block, 1), 2 * (size_t)LANE, lane);
    lane = fold_lane(_mm512_castsi512_si128(block), 3 * (size_t)LANE, lane);
    const uint64_t sum = _mm_crc32_u64(0, (uint64_t)_mm_cvtsi128_si64(lane));
    return (uint32_t)_mm_crc32_u64(sum, (uint64_t)_mm_extract_epi64(lane, 1));
}

/* Folds the data into one block with the same remainder. */
WIDE static uint32_t crc32c_wide(uint32_t sum, const uint8_t *data, size_t size, uint8_t *copy) {
    if (size < ROUND) {
        return crc32c_narrow(sum, data, size, copy);
    }
    __m512i blocks[ROUND / BLOCK];
    for (size_t index = 0; index < COUNT_OF(blocks); index++) {
        blocks[index] = take_block(data, index * BLOCK, copy);
    }
    blocks[0] = _mm512_xor_si512(blocks[0], _mm512_maskz_set1_epi32(1, (int32_t)sum));
    size_t done = ROUND;
    for (; size - done >= ROUND; done += ROUND) {
        for (size_t index = 0; index < COUNT_OF(blocks); index++) {
            blocks[index] =
                fold_block(blocks[index], ROUND, take_block(data, done + index * BLOCK, copy));
        }
    }
    __m512i block = fold_block(fold_block(blocks[0], BLOCK, blocks[1]), 2 * (size_t)BLOCK,
                               fold_block(blocks[2], BLOCK, blocks[3]));
    for (; size - done >= BLOCK; done += BLOCK) {
        block = fold_block(block, BLOCK, take_block(data, done, copy));
    }
    take_block(data, size - BLOCK, copy);
    return sum_serially(sum_block(block), data + done, size - done);
}

void crc32c_init_avx2(kernels *table) {
    static pthread_once_t listed = PTHREAD_ONCE_INIT;
    pthread_once(&listed, list_factors);
    if (__builtin_cpu_supports("pclmul")) {
        table->crc32c = crc32c_narrow;
    }
}

void crc32c_init_avx512(kernels *table) {
    if (simd_available(SIMD_AVX512) && __builtin_cpu_supports("vpclmulqdq")) {
        table->crc32c = crc32c_wide;
    }
}
