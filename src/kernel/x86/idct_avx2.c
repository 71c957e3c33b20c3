/* The inverse DCT on AVX2.
 *
 * A pass takes a block as four vectors. Each holds one pair of inputs for all eight lines, so that
 * a multiply of pairs makes a part of one output for the whole block. */
#include "kernel/x86/avx2.h"

enum { PAIRS = 4, WORDS = VECTOR / 2 };

static const int input_pairs[PAIRS][2] = {{0, 4}, {2, 6}, {1, 3}, {5, 7}};

/* The first pass has its columns in this order, so that packing its outputs makes those pairs. */
static const int column_order[8] = {0, 4, 1, 3, 2, 6, 5, 7};

static struct idct_constants {
    _Alignas(VECTOR) uint8_t picks[PAIRS][2][VECTOR]; /* from each of a pair's two heaps */
    int16_t factors[PAIRS][4][WORDS];                 /* by output */
    uint8_t by_row[VECTOR];
} constants;

static int slot_of(int pair, int word) {
    return zigzag_slots[input_pairs[pair][word % 2]][column_order[word / 2]];
}

/* ---- Undoing the zigzag ----
 *
 * Blends are cheaper than shuffles. So a pair's 16 coefficients are first blended from overlapping
 * loads into two heaps, each in its right half but in any place there; a shuffle of each heap then
 * sorts them. The offsets and masks come from a search for the fewest loads. */

#define BLEND_IN(heap, from, mask) ((heap) = _mm256_blend_epi32(heap, from, mask))

ALWAYS_INLINE void heap_up(const int16_t *block, int pair, __m256i heaps[2]) {
    switch (pair) {
    case 0:
        heaps[0] = load_twice(block + 5);
        BLEND_IN(heaps[0], load_whole(block), 0x89);
        BLEND_IN(heaps[0], load_whole(block + 30), 0x02);
        BLEND_IN(heaps[0], load_whole(block + 42), 0x60);
        heaps[1] = load_whole(block + 13);
        BLEND_IN(heaps[1], load_whole(block + 37), 0x12);
        break;
    case 1:
        heaps[0] = load_whole(block + 3);
        BLEND_IN(heaps[0], load_whole(block + 15), 0x8a);
        BLEND_IN(heaps[0], load_whole(block + 48), 0x60);
        heaps[1] = load_whole(block + 25);
        BLEND_IN(heaps[1], load_whole(block + 28), 0xd8);
        BLEND_IN(heaps[1], load_whole(block + 45), 0x26);
        break;
    case 2:
        heaps[0] = load_twice(block + 7);
        BLEND_IN(heaps[0], load_whole(block + 2), 0x0b);
        BLEND_IN(heaps[0], load_whole(block + 30), 0xe0);
        heaps[1] = load_twice(block + 11);
        BLEND_IN(heaps[1], load_twice(block + 24), 0x69);
        BLEND_IN(heaps[1], load_whole(block + 45), 0x10);
        break;
    default:
        heaps[0] = load_whole(block + 20);
        BLEND_IN(heaps[0], load_whole(block + 31), 0x0c);
        BLEND_IN(heaps[0], load_whole(block + 40), 0xb0);
        heaps[1] = load_twice(block + 56);
        BLEND_IN(heaps[1], load_whole(block + 44), 0x06);
    }
}

/* Heaping up a block of slot numbers shows where each slot lands. */
static void make_picks(int pair) {
    int16_t numbers[BLOCK_SLOTS];
    for (int slot = 0; slot < BLOCK_SLOTS; slot++) {
        numbers[slot] = (int16_t)slot;
    }
    __m256i heaps[2];
    int16_t landed[2][WORDS];
    heap_up(numbers, pair, heaps);
    memcpy(landed, heaps, sizeof landed);
    memset(constants.picks[pair], PICK_ZERO, sizeof constants.picks[pair]);
    for (int byte = 0; byte < VECTOR; byte++) {
        for (int place = 0; place < WORDS; place++) {
            if (landed[place / 8][byte / HALF * 8 + place % 8] == slot_of(pair, byte / 2)) {
                constants.picks[pair][place / 8][byte] = (uint8_t)(place % 8 * 2 + byte % 2);
            }
        }
    }
}

static void arrange_quantizers(quantizers *steps) {
    for (int word = 0; word < BLOCK_SLOTS; word++) {
        steps->arranged[word] = steps->zigzag[slot_of(word / WORDS, word % WORDS)];
    }
}

ALWAYS_INLINE __m256i load_pair(const int16_t *block, const quantizers *steps, int pair) {
    __m256i heaps[2];
    heap_up(block, pair, heaps);
    const __m256i sorted =
        _mm256_or_si256(_mm256_shuffle_epi8(heaps[0], load_whole(constants.picks[pair][0])),
                        _mm256_shuffle_epi8(heaps[1], load_whole(constants.picks[pair][1])));
    return _mm256_mullo_epi16(sorted, load_whole(steps->arranged + (ptrdiff_t)pair * WORDS));
}

/* ---- The two passes ---- */

ALWAYS_INLINE __m256i share(const __m256i pairs[PAIRS], int pair, int output) {
    return _mm256_madd_epi16(pairs[pair], load_whole(constants.factors[pair][output]));
}

/* Packs outputs 2n and 2n + 1 into vector n. Outputs i and 3 - i have the same share of inputs 0
 * and 4, and opposite shares of inputs 2 and 6. */
ALWAYS_INLINE void transform(const __m256i pairs[PAIRS], int bias, int shift, __m256i packed[4]) {
    __m256i even[4];
    for (int output = 0; output < 2; output++) {
        const __m256i same = _mm256_add_epi32(share(pairs, 0, output), _mm256_set1_epi32(bias));
        const __m256i opposite = share(pairs, 1, output);
        even[output] = _mm256_add_epi32(same, opposite);
        even[3 - output] = _mm256_sub_epi32(same, opposite);
    }
    __m256i outputs[8];
    for (int output = 0; output < 4; output++) {
        const __m256i odd = _mm256_add_epi32(share(pairs, 2, output), share(pairs, 3, output));
        outputs[output] = _mm256_srai_epi32(_mm256_add_epi32(even[output], odd), shift);
        outputs[7 - output] = _mm256_srai_epi32(_mm256_sub_epi32(even[output], odd), shift);
    }
    for (size_t index = 0; index < 4; index++) {
        packed[index] = _mm256_packs_epi32(outputs[2 * index], outputs[2 * index + 1]);
    }
}

#define SHUFFLE_TWO(first, second, order)                                                          \
    _mm256_castps_si256(                                                                           \
        _mm256_shuffle_ps(_mm256_castsi256_ps(first), _mm256_castsi256_ps(second), order))

/* Replaces the block with the second pass's inputs. */
ALWAYS_INLINE void transform_columns(int16_t *block, const quantizers *steps) {
    const __m256i pairs[PAIRS] = {load_pair(block, steps, 0), load_pair(block, steps, 1),
                                  load_pair(block, steps, 2), load_pair(block, steps, 3)};
    __m256i rows[4];
    transform(pairs, IDCT_FIRST_BIAS, IDCT_FIRST_SHIFT, rows);
    const __m256i upper_even = SHUFFLE_TWO(rows[0], rows[1], _MM_SHUFFLE(2, 0, 2, 0));
    const __m256i lower_even = SHUFFLE_TWO(rows[2], rows[3], _MM_SHUFFLE(2, 0, 2, 0));
    const __m256i upper_odd = SHUFFLE_TWO(rows[0], rows[1], _MM_SHUFFLE(3, 1, 3, 1));
    const __m256i lower_odd = SHUFFLE_TWO(rows[2], rows[3], _MM_SHUFFLE(3, 1, 3, 1));
    __m256i *const turned = (__m256i *)block;
    turned[0] = low_halves(upper_even, lower_even);
    turned[1] = high_halves(upper_even, lower_even);
    turned[2] = low_halves(upper_odd, lower_odd);
    turned[3] = high_halves(upper_odd, lower_odd);
}

ALWAYS_INLINE void store_two_rows(__m128i rows, uint8_t *to, ptrdiff_t stride) {
    _mm_storel_epi64((__m128i *)to, rows);
    _mm_storeh_pi((__m64 *)(to + stride), _mm_castsi128_ps(rows));
}

ALWAYS_INLINE void transform_rows(const __m256i pairs[PAIRS], uint8_t *corner, ptrdiff_t stride) {
    __m256i columns[4];
    transform(pairs, IDCT_SECOND_BIAS, IDCT_SECOND_SHIFT, columns);
    const __m256i by_row = load_whole(constants.by_row);
    const __m256i left = _mm256_shuffle_epi8(_mm256_packus_epi16(columns[0], columns[1]), by_row);
    const __m256i right = _mm256_shuffle_epi8(_mm256_packus_epi16(columns[2], columns[3]), by_row);
    const __m256i rows_0145 = _mm256_unpacklo_epi32(left, right);
    const __m256i rows_2367 = _mm256_unpackhi_epi32(left, right);
    store_two_rows(_mm256_castsi256_si128(rows_0145), corner, stride);
    store_two_rows(_mm256_castsi256_si128(rows_2367), corner + 2 * stride, stride);
    store_two_rows(_mm256_extracti128_si256(rows_0145, 1), corner + 4 * stride, stride);
    store_two_rows(_mm256_extracti128_si256(rows_2367, 1), corner + 6 * stride, stride);
}

ALWAYS_INLINE void clear(int16_t *block) {
    for (int index = 0; index < PAIRS; index++) {
        _mm256_store_si256((__m256i *)block + index, _mm256_setzero_si256());
    }
}

/* Both passes of a block are too long a chain for a core to overlap with the next block's, so all
 * first passes come first. A shorter path for sparse blocks lost more than it gained on photos. */
static void idct(int16_t *blocks, int32_t mcus, const block_place *places, int32_t mcu_blocks) {
    int16_t *block = blocks;
    for (int32_t mcu = 0; mcu < mcus; mcu++) {
        for (int32_t index = 0; index < mcu_blocks; index++, block += BLOCK_SLOTS) {
            transform_columns(block, places[index].steps);
        }
    }
    for (int32_t mcu = 0; mcu < mcus; mcu++) {
        for (int32_t index = 0; index < mcu_blocks; index++, blocks += BLOCK_SLOTS) {
            const block_place place = places[index];
            transform_rows((const __m256i *)blocks, place.corner + mcu * place.mcu_step,
                           place.stride);
            clear(blocks);
        }
    }
}

static void make_factors(int pair) {
    for (int output = 0; output < 4; output++) {
        for (int word = 0; word < WORDS; word++) {
            const int input = input_pairs[pair][word % 2];
            constants.factors[pair][output][word] =
                (input % 2 ? idct_odd : idct_even)[output][input / 2];
        }
    }
}

void idct_init_avx2(kernels *table) {
    for (int pair = 0; pair < PAIRS; pair++) {
        make_picks(pair);
        make_factors(pair);
    }
    for (int byte = 0; byte < VECTOR; byte++) {
        constants.by_row[byte] = (uint8_t)(byte % 4 * 4 + byte % HALF / 4);
    }
    table->arrange_quantizers = arrange_quantizers;
    table->idct = idct;
}
