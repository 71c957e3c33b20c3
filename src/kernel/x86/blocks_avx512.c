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
    uint8_t rows[2 * VECTOR];                 /* eight of 16 pixels, from two packed blocks */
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
    for (int pixel = 0; pixel < 2 * VECTOR; pixel++) {
        const int word = place_of(pixel % 8, pixel / 16);
        constants.rows[pixel] =
            (uint8_t)(pixel / 8 % 2 * VECTOR + word % 32 / 8 * 16 + word / 32 * 8 + word % 8);
    }
}

typedef struct idct_vectors {
    __m512i picks[2][4];
    __m512i factors[2][4];
    __m512i rows[2];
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

/* Leaves the block's memory zeroed. */
ALWAYS_INLINE void load_block(int16_t *from, const quantizers *steps, __m512i block[2]) {
    for (ptrdiff_t half = 0; half < 2; half++) {
        block[half] = _mm512_mullo_epi16(_mm512_load_si512(from + 32 * half),
                                         _mm512_load_si512(steps->zigzag + 32 * half));
        _mm512_store_si512(from + 32 * half, _mm512_setzero_si512());
    }
}

/* Two blocks that lie side by side, or without `both` only the left one. One block alone is too
 * long a chain to keep the vector units busy. */
ALWAYS_INLINE void idct_two(int16_t *left, int16_t *right, const block_place *place,
                            uint8_t *corner, const idct_vectors *with, bool both) {
    __m512i blocks[2][2];
    load_block(left, place->steps, blocks[0]);
    if (both) {
        load_block(right, place->steps, blocks[1]);
    }
    for (int pass = 0; pass < 2; pass++) {
        for (int side = 0; side <= both; side++) {
            idct_pass(blocks[side], with, pass);
        }
    }
    const __m512i lefts = _mm512_packus_epi16(blocks[0][0], blocks[0][1]);
    const __m512i rights = both ? _mm512_packus_epi16(blocks[1][0], blocks[1][1]) : lefts;
    const ptrdiff_t stride = place->stride;
    for (int half = 0; half < 2; half++, corner += 4 * stride) {
        const __m512i rows = _mm512_permutex2var_epi8(lefts, with->rows[half], rights);
        const __m128i parts[4] = {_mm512_castsi512_si128(rows), _mm512_extracti32x4_epi32(rows, 1),
                                  _mm512_extracti32x4_epi32(rows, 2),
                                  _mm512_extracti32x4_epi32(rows, 3)};
        for (int row = 0; row < 4; row++) {
            memcpy(corner + row * stride, &parts[row], both ? 16 : 8);
        }
    }
}

static void idct(int16_t *blocks, int32_t mcus, const block_place *places, int32_t mcu_blocks) {
    idct_vectors with;
    for (int index = 0; index < 8; index++) {
        with.picks[index / 4][index % 4] = _mm512_load_si512(constants.picks[index / 4][index % 4]);
        with.factors[index / 4][index % 4] =
            _mm512_load_si512(constants.factors[index / 4][index % 4]);
    }
    with.rows[0] = _mm512_load_si512(constants.rows);
    with.rows[1] = _mm512_load_si512(constants.rows + VECTOR);
    const ptrdiff_t mcu_slots = (ptrdiff_t)mcu_blocks * BLOCK_SLOTS;
    for (int32_t index = 0; index < mcu_blocks; index++) {
        const block_place place = places[index];
        int16_t *const first = blocks + (ptrdiff_t)index * BLOCK_SLOTS;
        /* A block's neighbour is in the same MCU if that is two blocks wide. */
        const bool wide = place.mcu_step == 16;
        const ptrdiff_t neighbour = wide ? BLOCK_SLOTS : mcu_slots;
        ptrdiff_t mcu = 0;
        for (; mcu + !wide < mcus; mcu += 1 + !wide) {
            int16_t *const block = first + mcu * mcu_slots;
            idct_two(block, block + neighbour, &place, place.corner + mcu * place.mcu_step, &with,
                     true);
        }
        if (mcu < mcus) {
            idct_two(first + mcu * mcu_slots, NULL, &place, place.corner + mcu * place.mcu_step,
                     &with, false);
        }
        index += wide;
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
