#include "kernel/gather.h"
#include "kernel/x86/avx2.h"

/* Four rounds of interleaving the first eight rows with the last eight. */
ALWAYS_INLINE void transpose_grey(const uint8_t *from, ptrdiff_t from_stride, uint8_t *to,
                                  ptrdiff_t to_stride) {
    __m128i rows[2][HALF];
    for (ptrdiff_t row = 0; row < HALF; row++) {
        rows[0][row] = load_half(from + row * from_stride);
    }
#pragma GCC unroll 4
    for (size_t round = 0; round < 4; round++) {
        const __m128i *const before = rows[round % 2];
        __m128i *const after = rows[1 - round % 2];
        for (size_t row = 0; row < 8; row++) {
            after[2 * row] = _mm_unpacklo_epi8(before[row], before[row + 8]);
            after[2 * row + 1] = _mm_unpackhi_epi8(before[row], before[row + 8]);
        }
    }
    for (ptrdiff_t row = 0; row < HALF; row++) {
        store_half(to + row * to_stride, rows[0][row]);
    }
}

ALWAYS_INLINE void store_colour_row(uint8_t *to, __m256i pixels) {
    const __m256i closed =
        _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(pixels, load_twice(closing_picks[2])),
                                    _mm256_setr_epi32(0, 1, 2, 4, 2, 4, 5, 6));
    store_half(to, _mm256_castsi256_si128(closed));
    store_half(to + 8, _mm256_extracti128_si256(closed, 1));
}

/* Eight pixels a side. Their 24 bytes are the first 12 of one load and the last 12 of another. */
ALWAYS_INLINE void transpose_colour(const uint8_t *from, ptrdiff_t from_stride, uint8_t *to,
                                    ptrdiff_t to_stride) {
    static const uint8_t spaced[2][HALF] = {{0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11, 0},
                                            {4, 5, 6, 0, 7, 8, 9, 0, 10, 11, 12, 0, 13, 14, 15, 0}};
    for (ptrdiff_t half = 0; half < 2; half++, from += 8, to += 4 * to_stride) {
        __m256i rows[4];
        for (ptrdiff_t row = 0; row < 4; row++) {
            const uint8_t *const start = from + row * from_stride;
            rows[row] = _mm256_shuffle_epi8(load_halves(start, start + 4 * from_stride),
                                            load_twice(spaced[half]));
        }
        const __m256i left_upper = _mm256_unpacklo_epi32(rows[0], rows[1]);
        const __m256i left_lower = _mm256_unpacklo_epi32(rows[2], rows[3]);
        const __m256i right_upper = _mm256_unpackhi_epi32(rows[0], rows[1]);
        const __m256i right_lower = _mm256_unpackhi_epi32(rows[2], rows[3]);
        store_colour_row(to, _mm256_unpacklo_epi64(left_upper, left_lower));
        store_colour_row(to + to_stride, _mm256_unpackhi_epi64(left_upper, left_lower));
        store_colour_row(to + 2 * to_stride, _mm256_unpacklo_epi64(right_upper, right_lower));
        store_colour_row(to + 3 * to_stride, _mm256_unpackhi_epi64(right_upper, right_lower));
    }
}

void transpose_avx2(const stoker_image *from, const stoker_image *to) {
    const size_t size = shape_pixel_bytes(from->shape);
    if (size == 1) {
        transpose_by_squares(*from, *to, HALF, 1, transpose_grey);
    } else if (size == 3) {
        transpose_by_squares(*from, *to, 8, 3, transpose_colour);
    } else {
        transpose_c(from, to);
    }
}
