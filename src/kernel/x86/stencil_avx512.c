/* The operations that stencil_avx2.c describes, on AVX-512. */
#include "kernel/x86/avx512.h"

enum { WORDS = VECTOR / 2 };

typedef __m512i words;

typedef struct totals {
    __m512i low;
    __m512i high;
} totals;

#define splat _mm512_set1_epi16
#define add _mm512_add_epi16
#define subtract _mm512_sub_epi16
#define multiply _mm512_mullo_epi16
#define multiply_high _mm512_mulhi_epi16
#define times_fraction _mm512_mulhrs_epi16
#define least _mm512_min_epi16
#define most _mm512_max_epi16
#define magnitude _mm512_abs_epi16
#define both_bits _mm512_and_si512
#define differing_bits _mm512_xor_si512
#define sign_bits(items) _mm512_srai_epi16(items, 15)
#define load_words _mm512_loadu_si512
#define store_words _mm512_storeu_si512
#define load_levels(from) _mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)(from)))
#define load_pair_sums(from) _mm512_maddubs_epi16(load_words(from), _mm512_set1_epi8(1))
#define load_eight(from) _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)(from)))
#define zip_low _mm512_unpacklo_epi16
#define zip_high _mm512_unpackhi_epi16
#define pick_bytes _mm512_shuffle_epi8

ALWAYS_INLINE void store_eights(int16_t *to, size_t step, words items) {
    _mm_storeu_si128((__m128i *)to, _mm512_castsi512_si128(items));
    _mm_storeu_si128((__m128i *)(to + step), _mm512_extracti32x4_epi32(items, 1));
    _mm_storeu_si128((__m128i *)(to + 2 * step), _mm512_extracti32x4_epi32(items, 2));
    _mm_storeu_si128((__m128i *)(to + 3 * step), _mm512_extracti32x4_epi32(items, 3));
}

ALWAYS_INLINE void store_levels(uint8_t *to, words first, words second) {
    const __m512i order = _mm512_set_epi64(7, 5, 3, 1, 6, 4, 2, 0);
    store_words(to, _mm512_permutexvar_epi64(order, _mm512_packus_epi16(first, second)));
}

ALWAYS_INLINE totals splat_totals(int32_t value) {
    return (totals){_mm512_set1_epi32(value), _mm512_set1_epi32(value)};
}

ALWAYS_INLINE totals add_products(totals sums, words a, words b, int16_t of_a, int16_t of_b) {
    const words weights = _mm512_set1_epi32((int32_t)((uint16_t)of_a | (uint32_t)of_b << 16));
    return (totals){_mm512_dpwssd_epi32(sums.low, zip_low(a, b), weights),
                    _mm512_dpwssd_epi32(sums.high, zip_high(a, b), weights)};
}

ALWAYS_INLINE words narrow(totals sums, int32_t shift) {
    const __m512i bits = _mm512_set1_epi32(shift);
    return _mm512_packs_epi32(_mm512_srav_epi32(sums.low, bits),
                              _mm512_srav_epi32(sums.high, bits));
}

ALWAYS_INLINE __m512i blend_half(__m512i start, __m512i end, float factor) {
    const __m512 way = _mm512_cvtepi32_ps(_mm512_sub_epi32(end, start));
    const __m512 gone = _mm512_mul_ps(way, _mm512_set1_ps(factor));
    return _mm512_cvttps_epi32(_mm512_add_ps(_mm512_cvtepi32_ps(start), gone));
}

ALWAYS_INLINE words blend_words(words start, words end, float factor) {
    const words zero = splat(0);
    return _mm512_packs_epi32(blend_half(zip_low(start, zero), zip_low(end, zero), factor),
                              blend_half(zip_high(start, zero), zip_high(end, zero), factor));
}

#include "kernel/fdct_loops.h"

void stencil_init_avx512(kernels *table) {
    use_stencil_loops(&table->stencil);
    use_fdct_loops(&table->stencil);
}
