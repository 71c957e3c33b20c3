/* The operations of stencil_loops.h and fdct_loops.h on AVX2. */
#include "kernel/x86/avx2.h"

enum { WORDS = VECTOR / 2 };

typedef __m256i words;

/* In the order that unpacking gives, and that packing undoes. */
typedef struct totals {
    __m256i low;
    __m256i high;
} totals;

#define splat _mm256_set1_epi16
#define add _mm256_add_epi16
#define subtract _mm256_sub_epi16
#define multiply _mm256_mullo_epi16
#define multiply_high _mm256_mulhi_epi16
#define times_fraction _mm256_mulhrs_epi16 /* rounded */
#define least _mm256_min_epi16
#define most _mm256_max_epi16
#define magnitude _mm256_abs_epi16
#define both_bits _mm256_and_si256
#define differing_bits _mm256_xor_si256
#define sign_bits(items) _mm256_srai_epi16(items, 15)
#define load_words load_whole
#define store_words(to, items) _mm256_storeu_si256((__m256i *)(to), items)
#define load_levels(from) _mm256_cvtepu8_epi16(load_half(from))
#define load_pair_sums(from) _mm256_maddubs_epi16(load_whole(from), _mm256_set1_epi8(1))

/* These treat each eight words alike. A pick of all ones gives 0. */
#define load_eight load_twice
#define zip_low _mm256_unpacklo_epi16
#define zip_high _mm256_unpackhi_epi16
#define pick_bytes _mm256_shuffle_epi8

ALWAYS_INLINE void store_eights(int16_t *to, size_t step, words items) {
    store_half(to, _mm256_castsi256_si128(items));
    store_half(to + step, _mm256_extracti128_si256(items, 1));
}

/* Saturates. */
ALWAYS_INLINE void store_levels(uint8_t *to, words first, words second) {
    store_words(to, _mm256_permute4x64_epi64(_mm256_packus_epi16(first, second), 0xd8));
}

ALWAYS_INLINE totals splat_totals(int32_t value) {
    return (totals){_mm256_set1_epi32(value), _mm256_set1_epi32(value)};
}

ALWAYS_INLINE totals add_products(totals sums, words a, words b, int16_t of_a, int16_t of_b) {
    const words weights = _mm256_set1_epi32((int32_t)((uint16_t)of_a | (uint32_t)of_b << 16));
    return (totals){_mm256_add_epi32(sums.low, _mm256_madd_epi16(zip_low(a, b), weights)),
                    _mm256_add_epi32(sums.high, _mm256_madd_epi16(zip_high(a, b), weights))};
}

/* Shifts right, and saturates. */
ALWAYS_INLINE words narrow(totals sums, int32_t shift) {
    const __m256i bits = _mm256_set1_epi32(shift);
    return _mm256_packs_epi32(_mm256_srav_epi32(sums.low, bits),
                              _mm256_srav_epi32(sums.high, bits));
}

ALWAYS_INLINE __m256i blend_half(__m256i start, __m256i end, float factor) {
    const __m256 way = _mm256_cvtepi32_ps(_mm256_sub_epi32(end, start));
    const __m256 gone = _mm256_mul_ps(way, _mm256_set1_ps(factor));
    return _mm256_cvttps_epi32(_mm256_add_ps(_mm256_cvtepi32_ps(start), gone));
}

/* In floats, truncated. */
ALWAYS_INLINE words blend_words(words start, words end, float factor) {
    const words zero = splat(0);
    return _mm256_packs_epi32(blend_half(zip_low(start, zero), zip_low(end, zero), factor),
                              blend_half(zip_high(start, zero), zip_high(end, zero), factor));
}

#include "kernel/fdct_loops.h"

void stencil_init_avx2(kernels *table) {
    use_stencil_loops(&table->stencil);
    use_fdct_loops(&table->stencil);
}
