/* Vectors as wide as the level has, for portable kernels whose plain loops compilers vectorise
 * badly. Arithmetic is C's own; this adds what C cannot say.
 *
 * Widening gives the halves 0 and 1 of a vector in an order that differs among levels, and
 * narrowing undoes it. */
#ifndef STOKER_KERNEL_VECTORS_H
#define STOKER_KERNEL_VECTORS_H

#include "kernel/kernels.h"

#if defined(__AVX512BW__) || defined(EMULATED_AVX512)
#include "kernel/x86/avx512.h"
#define X86(name) _mm512_##name
typedef __m512i x86_vector;
#elif defined(__AVX2__)
#include "kernel/x86/avx2.h"
#define X86(name) _mm256_##name
typedef __m256i x86_vector;
#else
enum { VECTOR = 16 };
#endif

typedef uint8_t byte_vector __attribute__((vector_size(VECTOR)));
typedef int16_t short_vector __attribute__((vector_size(VECTOR)));
typedef uint16_t wrapping_vector __attribute__((vector_size(VECTOR)));
typedef int32_t int_vector __attribute__((vector_size(VECTOR)));
typedef float float_vector __attribute__((vector_size(VECTOR)));

ALWAYS_INLINE byte_vector bytes_load(const uint8_t *from) {
    byte_vector bytes;
    memcpy(&bytes, from, sizeof bytes);
    return bytes;
}

ALWAYS_INLINE void bytes_store(uint8_t *to, byte_vector bytes) {
    memcpy(to, &bytes, sizeof bytes);
}

/* Takes a comparison's result, for vectors of any type. */
#define VECTOR_SELECT(mask, chosen, other)                                                         \
    ((__typeof__(other))(((byte_vector)(mask) & (byte_vector)(chosen)) |                           \
                         (~(byte_vector)(mask) & (byte_vector)(other))))

ALWAYS_INLINE float_vector ints_to_floats(int_vector ints) {
    return __builtin_convertvector(ints, float_vector);
}

ALWAYS_INLINE int_vector floats_truncate(float_vector floats) {
    return __builtin_convertvector(floats, int_vector);
}

/* As round_to_even. */
ALWAYS_INLINE int_vector floats_round(float_vector floats) {
    return (int_vector)(floats + 0x1p23F) & ((1 << 23) - 1);
}

ALWAYS_INLINE byte_vector bytes_max(byte_vector a, byte_vector b);
ALWAYS_INLINE byte_vector bytes_min(byte_vector a, byte_vector b);
ALWAYS_INLINE short_vector shorts_min(short_vector a, short_vector b);

/* Both read their items as unsigned. */
ALWAYS_INLINE short_vector bytes_widen(byte_vector bytes, int half);
ALWAYS_INLINE int_vector shorts_widen(short_vector shorts, int half);

/* Both clamp. */
ALWAYS_INLINE byte_vector shorts_narrow(const short_vector halves[2]);
ALWAYS_INLINE short_vector ints_narrow(const int_vector halves[2]);

/* One half of a times its factor plus b times its factor, widened. */
ALWAYS_INLINE int_vector shorts_weigh(short_vector a, int16_t a_factor, short_vector b,
                                      int16_t b_factor, int half);

#if defined(X86)

ALWAYS_INLINE byte_vector bytes_max(byte_vector a, byte_vector b) {
    return (byte_vector)X86(max_epu8)((x86_vector)a, (x86_vector)b);
}

ALWAYS_INLINE byte_vector bytes_min(byte_vector a, byte_vector b) {
    return (byte_vector)X86(min_epu8)((x86_vector)a, (x86_vector)b);
}

ALWAYS_INLINE short_vector shorts_min(short_vector a, short_vector b) {
    return (short_vector)X86(min_epi16)((x86_vector)a, (x86_vector)b);
}

ALWAYS_INLINE short_vector bytes_widen(byte_vector bytes, int half) {
    const x86_vector zero = {0};
    return (short_vector)(half ? X86(unpackhi_epi8)((x86_vector)bytes, zero)
                               : X86(unpacklo_epi8)((x86_vector)bytes, zero));
}

ALWAYS_INLINE x86_vector shorts_pair(short_vector low, short_vector high, int half) {
    return half ? X86(unpackhi_epi16)((x86_vector)low, (x86_vector)high)
                : X86(unpacklo_epi16)((x86_vector)low, (x86_vector)high);
}

ALWAYS_INLINE int_vector shorts_widen(short_vector shorts, int half) {
    return (int_vector)shorts_pair(shorts, (short_vector){0}, half);
}

ALWAYS_INLINE byte_vector shorts_narrow(const short_vector halves[2]) {
    return (byte_vector)X86(packus_epi16)((x86_vector)halves[0], (x86_vector)halves[1]);
}

ALWAYS_INLINE short_vector ints_narrow(const int_vector halves[2]) {
    return (short_vector)X86(packs_epi32)((x86_vector)halves[0], (x86_vector)halves[1]);
}

ALWAYS_INLINE int_vector shorts_weigh(short_vector a, int16_t a_factor, short_vector b,
                                      int16_t b_factor, int half) {
    const x86_vector factors = X86(set1_epi32)(b_factor * (1 << 16) + (uint16_t)a_factor);
    return (int_vector)X86(madd_epi16)(shorts_pair(a, b, half), factors);
}

#elif defined(__aarch64__)
#include <arm_neon.h>

ALWAYS_INLINE byte_vector bytes_max(byte_vector a, byte_vector b) {
    return vmaxq_u8(a, b);
}

ALWAYS_INLINE byte_vector bytes_min(byte_vector a, byte_vector b) {
    return vminq_u8(a, b);
}

ALWAYS_INLINE short_vector shorts_min(short_vector a, short_vector b) {
    return vminq_s16(a, b);
}

ALWAYS_INLINE short_vector bytes_widen(byte_vector bytes, int half) {
    return (short_vector)(half ? vmovl_high_u8(bytes) : vmovl_u8(vget_low_u8(bytes)));
}

ALWAYS_INLINE int_vector shorts_widen(short_vector shorts, int half) {
    const uint16x8_t items = (uint16x8_t)shorts;
    return (int_vector)(half ? vmovl_high_u16(items) : vmovl_u16(vget_low_u16(items)));
}

ALWAYS_INLINE byte_vector shorts_narrow(const short_vector halves[2]) {
    return vqmovun_high_s16(vqmovun_s16(halves[0]), halves[1]);
}

ALWAYS_INLINE short_vector ints_narrow(const int_vector halves[2]) {
    return vqmovn_high_s32(vqmovn_s32(halves[0]), halves[1]);
}

ALWAYS_INLINE int_vector shorts_weigh(short_vector a, int16_t a_factor, short_vector b,
                                      int16_t b_factor, int half) {
    return half ? vmlal_high_n_s16(vmull_high_n_s16(a, a_factor), b, b_factor)
                : vmlal_n_s16(vmull_n_s16(vget_low_s16(a), a_factor), vget_low_s16(b), b_factor);
}

#else

ALWAYS_INLINE byte_vector bytes_max(byte_vector a, byte_vector b) {
    return VECTOR_SELECT(a > b, a, b);
}

ALWAYS_INLINE byte_vector bytes_min(byte_vector a, byte_vector b) {
    return VECTOR_SELECT(a < b, a, b);
}

ALWAYS_INLINE short_vector shorts_min(short_vector a, short_vector b) {
    return VECTOR_SELECT(a < b, a, b);
}

/* Here the halves are the even and the odd items. */
ALWAYS_INLINE short_vector bytes_widen(byte_vector bytes, int half) {
    return (short_vector)((wrapping_vector)bytes >> 8 * half & UINT8_MAX);
}

ALWAYS_INLINE int_vector shorts_widen(short_vector shorts, int half) {
    return (int_vector)shorts >> 16 * half & UINT16_MAX;
}

ALWAYS_INLINE byte_vector shorts_narrow(const short_vector halves[2]) {
    wrapping_vector clamped[2];
    for (int half = 0; half < 2; half++) {
        const short_vector items = halves[half];
        clamped[half] = (wrapping_vector)((items | (items > UINT8_MAX)) & (items > 0) & UINT8_MAX);
    }
    return (byte_vector)(clamped[0] | clamped[1] << 8);
}

ALWAYS_INLINE short_vector ints_narrow(const int_vector halves[2]) {
    int_vector clamped[2];
    for (int half = 0; half < 2; half++) {
        const int_vector items = halves[half];
        clamped[half] = VECTOR_SELECT((items < INT16_MIN) | (items > INT16_MAX),
                                      (items < 0) ^ INT16_MAX, items);
    }
    return (short_vector)((clamped[0] & UINT16_MAX) | clamped[1] * (1 << 16));
}

ALWAYS_INLINE int_vector shorts_weigh(short_vector a, int16_t a_factor, short_vector b,
                                      int16_t b_factor, int half) {
    const int_vector signed_a = (shorts_widen(a, half) ^ 0x8000) - 0x8000;
    const int_vector signed_b = (shorts_widen(b, half) ^ 0x8000) - 0x8000;
    return signed_a * a_factor + signed_b * b_factor;
}

#endif

ALWAYS_INLINE short_vector shorts_sum(const short_vector terms[3], level_weights weights) {
    const int16_t *const factors = weights.factors;
    int_vector halves[2];
    for (int half = 0; half < 2; half++) {
        const int_vector sum = shorts_weigh(terms[0], factors[0], terms[1], factors[1], half) +
                               shorts_weigh(terms[2], factors[2], (short_vector){0}, 0, half);
        halves[half] = (sum + weights.offset) >> weights.shift;
    }
    return ints_narrow(halves);
}

ALWAYS_INLINE float_vector shorts_to_floats(short_vector shorts, int half) {
    return ints_to_floats(shorts_widen(shorts, half));
}

/* Quarters are the halves of halves. */
ALWAYS_INLINE float_vector bytes_to_floats(byte_vector bytes, int quarter) {
    return shorts_to_floats(bytes_widen(bytes, quarter / 2), quarter % 2);
}

ALWAYS_INLINE byte_vector ints_to_bytes(const int_vector quarters[4]) {
    return shorts_narrow((short_vector[]){ints_narrow(quarters), ints_narrow(quarters + 2)});
}

#endif
