/* Each half of a vector takes HALF pixels of its own, so that no shuffle crosses the halves. */
#include "kernel/shade.h"
#include "kernel/x86/avx2.h"

enum { HALF_WORDS = HALF / 2 };

ALWAYS_INLINE __m256i four_strengths(const float *pattern, fixed_shading fixed) {
    const __m256 values = _mm256_castsi256_ps(load_halves(pattern, pattern + HALF));
    const __m256 scaled = _mm256_mul_ps(values, _mm256_set1_ps(fixed.scale));
    return _mm256_cvttps_epi32(_mm256_add_ps(scaled, _mm256_set1_ps(fixed.offset)));
}

/* Repeats the strengths of eight pixels for one third of their levels. */
ALWAYS_INLINE __m256i third_picks(int third) {
    uint8_t picks[HALF];
    for (int byte = 0; byte < HALF; byte++) {
        picks[byte] = (uint8_t)((third * HALF_WORDS + byte / 2) / 3 * 2 + byte % 2);
    }
    return load_twice(picks);
}

ALWAYS_INLINE __m256i shade_words(__m256i levels, __m256i strengths, fixed_shading fixed) {
    const __m256i gained =
        _mm256_mulhrs_epi16(_mm256_slli_epi16(levels, LEVEL_BITS), _mm256_set1_epi16(fixed.gain));
    const __m256i change =
        _mm256_mulhrs_epi16(_mm256_add_epi16(gained, _mm256_set1_epi16(fixed.lift)), strengths);
    return _mm256_add_epi16(
        levels, _mm256_mulhrs_epi16(change, _mm256_set1_epi16(1 << (15 - CHANGE_BITS))));
}

ALWAYS_INLINE void shade_row(const shading *how, const uint8_t *from, size_t width, size_t channels,
                             uint8_t *to) {
    const fixed_shading fixed = shading_fixed(how);
    const float *const pattern = how->pattern;
    const __m256i picks[3] = {third_picks(0), third_picks(1), third_picks(2)};
    const __m256i zero = _mm256_setzero_si256();
    for (size_t next = 0; next < width; next += VECTOR) {
        const size_t x = MIN(next, width - VECTOR);
        __m256i strengths[2 * 3];
        for (size_t eight = 0; eight < 2; eight++) {
            const float *const values = pattern + x + eight * HALF_WORDS;
            const __m256i words = _mm256_packs_epi32(four_strengths(values, fixed),
                                                     four_strengths(values + 4, fixed));
            for (size_t part = 0; part < channels; part++) {
                strengths[eight * channels + part] =
                    channels == 1 ? words : _mm256_shuffle_epi8(words, picks[part]);
            }
        }
#pragma GCC unroll 3
        for (size_t part = 0; part < channels; part++) {
            const size_t low = x * channels + part * HALF;
            const size_t high = low + channels * HALF;
            const __m256i levels = load_halves(from + low, from + high);
            const __m256i shaded = _mm256_packus_epi16(
                shade_words(_mm256_unpacklo_epi8(levels, zero), strengths[2 * part], fixed),
                shade_words(_mm256_unpackhi_epi8(levels, zero), strengths[2 * part + 1], fixed));
            store_half(to + low, _mm256_castsi256_si128(shaded));
            store_half(to + high, _mm256_extracti128_si256(shaded, 1));
        }
    }
}

static void shade(const shading *how, const uint8_t *from, size_t width, size_t channels,
                  uint8_t *to) {
    if (width >= VECTOR && channels == 3) {
        shade_row(how, from, width, 3, to);
    } else if (width >= VECTOR && channels == 1) {
        shade_row(how, from, width, 1, to);
    } else {
        shade_c(how, from, width, channels, to);
    }
}

void shade_init_avx2(kernels *table) {
    table->effect.shade = shade;
}

/* AVX-512 keeps this kernel. */
void shade_init_avx512(kernels *table) {
    (void)table;
}
