/* Stands in for the compiler's header: SIMDe, and the intrinsics that its version 0.7 lacks. */
#ifndef STOKER_TESTS_KERNELS_SIMDE_IMMINTRIN_H
#define STOKER_TESTS_KERNELS_SIMDE_IMMINTRIN_H

#pragma GCC system_header

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include <stdint.h>
#include <string.h>

#define __mmask8 simde__mmask8
#define __mmask16 simde__mmask16
#define __mmask32 simde__mmask32
#define __mmask64 simde__mmask64

/* Like the hardware, it touches only the selected items. */
static inline void copy_masked(void *to, const void *from, uint64_t mask, size_t item_size) {
    for (; mask; mask &= mask - 1) {
        const size_t place = (size_t)__builtin_ctzll(mask) * item_size;
        memcpy((uint8_t *)to + place, (const uint8_t *)from + place, item_size);
    }
}

static inline __m512i load_masked(uint64_t mask, const void *from, size_t item_size) {
    __m512i items = _mm512_setzero_si512();
    copy_masked(&items, from, mask, item_size);
    return items;
}

static inline void store_masked_512(void *to, uint64_t mask, __m512i bytes) {
    copy_masked(to, &bytes, mask, 1);
}

static inline void store_masked_128(void *to, uint16_t mask, __m128i bytes) {
    copy_masked(to, &bytes, mask, 1);
}

static inline void store_aligned(void *to, __m512i bytes) {
    if ((uintptr_t)to % sizeof bytes != 0) {
        __builtin_trap();
    }
    memcpy(to, &bytes, sizeof bytes);
}

static inline __m512i shift_right_signed(__m512i vector, int bits) {
    int32_t lanes[16];
    memcpy(lanes, &vector, sizeof lanes);
    for (int lane = 0; lane < 16; lane++) {
        lanes[lane] >>= bits;
    }
    return _mm512_loadu_si512(lanes);
}

static inline __m512i compress_bytes(uint64_t mask, __m512i vector) {
    uint8_t bytes[64];
    uint8_t kept[64] = {0};
    memcpy(bytes, &vector, sizeof bytes);
    for (size_t count = 0; mask; mask &= mask - 1) {
        kept[count++] = bytes[__builtin_ctzll(mask)];
    }
    return _mm512_loadu_si512(kept);
}

/* Version 0.7's alias of the second has the wrong number of arguments. */
#undef _mm512_maskz_compress_epi8
#undef _mm512_madd_epi16
#define _mm512_maskz_compress_epi8 compress_bytes
#define _mm512_madd_epi16 simde_mm512_madd_epi16

/* Later versions have some of these, but may touch the bytes that a mask leaves out. */
#undef _mm512_maskz_loadu_epi8
#undef _mm512_maskz_loadu_epi32
#undef _mm512_mask_storeu_epi8
#undef _mm_mask_storeu_epi8
#undef _mm512_stream_si512
#undef _mm512_srai_epi32
#define _mm512_maskz_loadu_epi8(mask, from) load_masked(mask, from, 1)
#define _mm512_maskz_loadu_epi32(mask, from) load_masked(mask, from, 4)
#define _mm512_mask_storeu_epi8 store_masked_512
#define _mm_mask_storeu_epi8 store_masked_128
#define _mm512_stream_si512 store_aligned
#define _mm512_srai_epi32 shift_right_signed

/* These are right for values that are in range. */
typedef uint8_t byte_lanes __attribute__((vector_size(32)));
typedef uint16_t word_lanes __attribute__((vector_size(64)));
typedef int32_t integer_lanes __attribute__((vector_size(64)));
typedef float float_lanes __attribute__((vector_size(64)));
#undef _mm512_cvtepu8_epi16
#undef _mm512_srav_epi32
#undef _mm512_cvtepi32_ps
#undef _mm512_cvttps_epi32
#define _mm512_cvtepu8_epi16(a) ((__m512i) __builtin_convertvector((byte_lanes)(a), word_lanes))
#define _mm512_srav_epi32(a, b) ((__m512i)((integer_lanes)(a) >> (integer_lanes)(b)))
#define _mm512_cvtepi32_ps(a) ((__m512) __builtin_convertvector((integer_lanes)(a), float_lanes))
#define _mm512_cvttps_epi32(a) ((__m512i) __builtin_convertvector((float_lanes)(a), integer_lanes))

#endif
