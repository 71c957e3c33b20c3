/* The AVX2 intrinsics, and helpers for treating a vector as two halves. */
#ifndef STOKER_KERNEL_X86_AVX2_H
#define STOKER_KERNEL_X86_AVX2_H

#include "kernel/kernels.h"

#include <immintrin.h>

enum { VECTOR = 32, HALF = 16, PICK_ZERO = 0x80 };

ALWAYS_INLINE __m256i load_whole(const void *from) {
    return _mm256_loadu_si256((const __m256i *)from);
}

ALWAYS_INLINE __m128i load_half(const void *from) {
    return _mm_loadu_si128((const __m128i *)from);
}

ALWAYS_INLINE void store_half(void *to, __m128i bytes) {
    _mm_storeu_si128((__m128i *)to, bytes);
}

ALWAYS_INLINE __m256i load_halves(const void *low, const void *high) {
    return _mm256_inserti128_si256(_mm256_castsi128_si256(load_half(low)), load_half(high), 1);
}

ALWAYS_INLINE __m256i load_twice(const void *from) {
    return _mm256_broadcastsi128_si256(load_half(from));
}

ALWAYS_INLINE __m256i low_halves(__m256i first, __m256i second) {
    return _mm256_inserti128_si256(first, _mm256_castsi256_si128(second), 1);
}

ALWAYS_INLINE __m256i high_halves(__m256i first, __m256i second) {
    return _mm256_permute2x128_si256(first, second, 0x31);
}

/* The part of blocks_init_avx2 that has a file of its own. */
void idct_init_avx2(kernels *table);

#endif
