/* JPEG's pixel stages on AVX-512. */
#include "kernel/x86/avx512.h"

static unstuffed unstuff(const uint8_t *from, size_t size, uint8_t *to) {
    unstuffed done = {0, 0};
    uint64_t carried = 0; /* the last byte was 0xff, so the first here is its stuffing */
    for (; done.read + VECTOR < size; done.read += VECTOR) {
        const __m512i bytes = _mm512_loadu_si512(from + done.read);
        const __m512i next = _mm512_loadu_si512(from + done.read + 1);
        const __mmask64 full = _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(-1));
        if (_mm512_mask_test_epi8_mask(full, next, next)) {
            break;
        }
        const uint64_t kept = ~((uint64_t)full << 1 | carried);
        _mm512_storeu_si512(to + done.written, _mm512_maskz_compress_epi8(kept, bytes));
        done.written += (size_t)__builtin_popcountll(kept);
        carried = (uint64_t)full >> 63;
    }
    done.read += carried;
    const unstuffed rest = unstuff_c(from + done.read, size - done.read, to + done.written);
    return (unstuffed){done.read + rest.read, done.written + rest.written};
}

/* ---- The inverse DCT, a block at a time ----
 *
 * A block is two vectors. Each pass permutes them into four, which hold a pair of inputs for each
 * of the eight columns, twice over; so a multiply works on two outputs at once. The permutes also
 * undo the zigzag, and transpose. */

static const int input_pairs[4][2] = {{0, 2}, {4, 6}, {1, 3}, {5, 7}};

static struct idct_constants {
    _Alignas(VECTOR) int16_t picks[2][4][32]; /* by pass and pair */
    int16_t factors[2][4][32];                /* by half of the outputs, and pair */
    uint8_t rows[VECTOR];
} constants;

/* Where a pass leaves an output, among the 64 words of its two vectors. */
static int place_of(int output, int column) {
    const int folded = output < 4 ? output : 7 - output;
    return output / 4 * 32 + folded % 2 * 16 + column / 4 * 8 + folded / 2 * 4 + column % 4;
}

static void make_constants(void) {
    for (int pair = 0; pair < 4; pair++) {
        for (int word = 0; word < 32; word++) {
            const int input = input_pairs[pair][word % 2];
            const int column = word / 2 % 8;
            constants.picks[0][pair][word] = zigzag_slots[input][column];
            constants.picks[1][pair][word] = (int16_t)place_of(column, input);
            for (int half = 0; half < 2; half++) {
                const int output = 2 * half + word / 16;
                constants.factors[half][pair][word] =
                    (input % 2 ? idct_odd : idct_even)[output][input / 2];
            }
        }
    }
    for (int pixel = 0; pixel < VECTOR; pixel++) {
        const int word = place_of(pixel % 8, pixel / 8);
        constants.rows[pixel] = (uint8_t)(word % 32 / 8 * 16 + word / 32 * 8 + word % 8);
    }
}

typedef struct idct_vectors {
    __m512i picks[2][4];
    __m512i factors[2][4];
} idct_vectors;

ALWAYS_INLINE void idct_pass(__m512i block[2], const idct_vectors *with, int pass) {
    const __m512i bias = _mm512_set1_epi32(pass ? IDCT_SECOND_BIAS : IDCT_FIRST_BIAS);
    const unsigned shift = pass ? IDCT_SECOND_SHIFT : IDCT_FIRST_SHIFT;
    __m512i pairs[4];
    for (int pair = 0; pair < 4; pair++) {
        pairs[pair] = _mm512_permutex2var_epi16(block[0], with->picks[pass][pair], block[1]);
    }
    __m512i sums[2];
    __m512i differences[2];
    for (int half = 0; half < 2; half++) {
        const __m512i *const factors = with->factors[half];
        const __m512i even = _mm512_dpwssd_epi32(_mm512_dpwssd_epi32(bias, pairs[0], factors[0]),
                                                 pairs[1], factors[1]);
        const __m512i odd =
            _mm512_dpwssd_epi32(_mm512_madd_epi16(pairs[2], factors[2]), pairs[3], factors[3]);
        sums[half] = _mm512_srai_epi32(_mm512_add_epi32(even, odd), shift);
        differences[half] = _mm512_srai_epi32(_mm512_sub_epi32(even, odd), shift);
    }
    block[0] = _mm512_packs_epi32(sums[0], sums[1]);
    block[1] = _mm512_packs_epi32(differences[0], differences[1]);
}

ALWAYS_INLINE void store_two_rows(__m128i rows, uint8_t *to, ptrdiff_t stride) {
    _mm_storel_epi64((__m128i *)to, rows);
    _mm_storeh_pi((__m64 *)(to + stride), _mm_castsi128_ps(rows));
}

static void idct(int16_t *blocks, int32_t mcus, const block_place *places, int32_t mcu_blocks) {
    idct_vectors with;
    for (int index = 0; index < 8; index++) {
        with.picks[index / 4][index % 4] = _mm512_load_si512(constants.picks[index / 4][index % 4]);
        with.factors[index / 4][index % 4] =
            _mm512_load_si512(constants.factors[index / 4][index % 4]);
    }
    const __m512i by_row = _mm512_load_si512(constants.rows);
    for (int32_t mcu = 0; mcu < mcus; mcu++) {
        for (int32_t index = 0; index < mcu_blocks; index++, blocks += BLOCK_SLOTS) {
            const block_place place = places[index];
            __m512i block[2];
            for (ptrdiff_t half = 0; half < 2; half++) {
                block[half] =
                    _mm512_mullo_epi16(_mm512_load_si512(blocks + 32 * half),
                                       _mm512_load_si512(place.steps->zigzag + 32 * half));
                _mm512_store_si512(blocks + 32 * half, _mm512_setzero_si512());
            }
            idct_pass(block, &with, 0);
            idct_pass(block, &with, 1);
            const __m512i rows =
                _mm512_permutexvar_epi8(by_row, _mm512_packus_epi16(block[0], block[1]));
            uint8_t *const corner = place.corner + mcu * place.mcu_step;
            const ptrdiff_t stride = place.stride;
            store_two_rows(_mm512_castsi512_si128(rows), corner, stride);
            store_two_rows(_mm512_extracti32x4_epi32(rows, 1), corner + 2 * stride, stride);
            store_two_rows(_mm512_extracti32x4_epi32(rows, 2), corner + 4 * stride, stride);
            store_two_rows(_mm512_extracti32x4_epi32(rows, 3), corner + 6 * stride, stride);
        }
    }
}

/* ---- Colour ---- */

/* For each of the three vectors of output: the pixel of each byte, plus 64 where it is green. */
static _Alignas(VECTOR) uint8_t interleaving[3][VECTOR];
static uint64_t blue_bytes[3];

static void make_interleaving(void) {
    for (int byte = 0; byte < 3 * VECTOR; byte++) {
        interleaving[byte / VECTOR][byte % VECTOR] = (uint8_t)(byte / 3 + (byte % 3 == 1) * VECTOR);
        blue_bytes[byte / VECTOR] |= (uint64_t)(byte % 3 == 2) << byte % VECTOR;
    }
}

ALWAYS_INLINE __m512i widen(__m512i bytes, int half) {
    const __m512i zero = _mm512_setzero_si512();
    return half ? _mm512_unpackhi_epi8(bytes, zero) : _mm512_unpacklo_epi8(bytes, zero);
}

/* Green's share of Cr is too large for 16 bits, so the caller takes one whole Cr off. */
ALWAYS_INLINE __m512i green_shares(__m512i pairs) {
    const __m512i factors =
        _mm512_set1_epi32((GREEN_FROM_CR + 0x10000) << 16 | (GREEN_FROM_CB & 0xffff));
    return _mm512_srai_epi32(_mm512_dpwssd_epi32(_mm512_set1_epi32(0x8000), pairs, factors), 16);
}

static void ycbcr_to_rgb(const uint8_t *luma, const uint8_t *blue, const uint8_t *red, size_t count,
                         uint8_t *to) {
    const __m512i middle = _mm512_set1_epi16(128);
    const __mmask64 blues[3] = {blue_bytes[0], blue_bytes[1], blue_bytes[2]};
    __m512i picks[3];
    for (int part = 0; part < 3; part++) {
        picks[part] = _mm512_load_si512(interleaving[part]);
    }
    for (size_t x = 0; x < count; x += VECTOR) {
        __m512i words[3][2];
        for (int half = 0; half < 2; half++) {
            const __m512i y = widen(_mm512_loadu_si512(luma + x), half);
            const __m512i cb = _mm512_sub_epi16(widen(_mm512_loadu_si512(blue + x), half), middle);
            const __m512i cr = _mm512_sub_epi16(widen(_mm512_loadu_si512(red + x), half), middle);
            const __m512i green = _mm512_packs_epi32(green_shares(_mm512_unpacklo_epi16(cb, cr)),
                                                     green_shares(_mm512_unpackhi_epi16(cb, cr)));
            words[0][half] = _mm512_add_epi16(
                _mm512_add_epi16(y, cr), _mm512_mulhrs_epi16(cr, _mm512_set1_epi16(RED_FRACTION)));
            words[1][half] = _mm512_add_epi16(_mm512_sub_epi16(y, cr), green);
            words[2][half] = _mm512_add_epi16(
                _mm512_add_epi16(y, cb), _mm512_mulhrs_epi16(cb, _mm512_set1_epi16(BLUE_FRACTION)));
        }
        __m512i planes[3];
        for (int channel = 0; channel < 3; channel++) {
            planes[channel] = _mm512_packus_epi16(words[channel][0], words[channel][1]);
        }
        for (size_t part = 0; part < 3; part++) {
            const __m512i two = _mm512_permutex2var_epi8(planes[0], picks[part], planes[1]);
            _mm512_storeu_si512(
                to + 3 * x + part * VECTOR,
                _mm512_mask_permutexvar_epi8(two, blues[part], picks[part], planes[2]));
        }
    }
}

static void arrange_nothing(quantizers *steps) {
    (void)steps;
}

void blocks_init_avx512(kernels *table) {
    make_constants();
    make_interleaving();
    table->unstuff = unstuff;
    table->arrange_quantizers = arrange_nothing;
    table->idct = idct;
    table->ycbcr_to_rgb = ycbcr_to_rgb;
}
