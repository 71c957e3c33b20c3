/* The AVX-512 intrinsics, and helpers for rows that end inside a vector. */
#ifndef STOKER_KERNEL_X86_AVX512_H
#define STOKER_KERNEL_X86_AVX512_H

#include "kernel/kernels.h"

#include <immintrin.h>

enum { VECTOR = 64 };

/* Selects the first `count` bytes: none if it is negative, all if it is past the vector. */
ALWAYS_INLINE __mmask64 first_bytes(ptrdiff_t count) {
    return count >= VECTOR ? ~(uint64_t)0 : ((uint64_t)1 << MAX(count, 0)) - 1;
}

/* 0, 1, ... 63. */
ALWAYS_INLINE __m512i byte_numbers(void) {
    return _mm512_set_epi64(0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928,
                            0x2726252423222120, 0x1f1e1d1c1b1a1918, 0x1716151413121110,
                            0x0f0e0d0c0b0a0908, 0x0706050403020100);
}

#endif
