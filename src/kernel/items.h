/* Arithmetic on single items, which the CPU's kernels and the GPU's share. */
#ifndef STOKER_KERNEL_ITEMS_H
#define STOKER_KERNEL_ITEMS_H

#include "base/numbers.h"

/* Pillow's fixed point. Keeping all of its bits is what makes our resize equal Pillow's. */
enum { FILTER_BITS = 22, FILTER_HALF = 1 << (FILTER_BITS - 1) };

ALWAYS_INLINE uint8_t filtered_level(int32_t sum) {
    const int32_t level = sum >> FILTER_BITS;
    return (uint8_t)CLAMP(level, 0, 255);
}

enum { FLOAT_INFINITY = 0x7f800000, HALF_INFINITY = 0x7c00, HALF_NAN = 0x7e00, HALF_SIGN = 0x8000 };

ALWAYS_INLINE float from_bfloat16(uint16_t item) {
    return bits_float((uint32_t)item << 16);
}

ALWAYS_INLINE uint16_t to_bfloat16(float value) {
    const uint32_t bits = float_bits(value);
    const uint32_t rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
    return (uint16_t)((int32_t)(bits & INT32_MAX) > FLOAT_INFINITY ? 0x7fc0 : rounded);
}

ALWAYS_INLINE float from_float16(uint16_t item) {
    const uint32_t size = item & (HALF_SIGN - 1);
    const uint32_t bits = (uint32_t)(item & HALF_SIGN) << 16 | size << 13 |
                          (size >= HALF_INFINITY ? FLOAT_INFINITY : 0);
    /* The exponents' biases are 127 and 15. Multiplying puts subnormals right too. */
    return bits_float(bits) * 0x1p112F;
}

/* A NaN keeps its upper bits, as it does in the CPUs' own conversions. */
ALWAYS_INLINE uint16_t to_float16(float value) {
    const uint32_t sign = (float_bits(value) >> 16) & HALF_SIGN;
    const uint32_t size = float_bits(value) & INT32_MAX;
    if (size > FLOAT_INFINITY) {
        return (uint16_t)(sign | HALF_NAN | ((size >> 13) & 0x3ff));
    }
    if (size >= float_bits(0x1p16F)) {
        return (uint16_t)(sign | HALF_INFINITY);
    }
    if (size < float_bits(0x1p-14F)) {
        /* Beside 0.5 a float's last bit is worth 2^-24, as a subnormal's is, so the sum rounds. */
        return (uint16_t)(sign | (float_bits(bits_float(size) + 0.5F) - float_bits(0.5F)));
    }
    const uint32_t rebiased = size - ((uint32_t)(127 - 15) << 23);
    return (uint16_t)(sign | ((rebiased + 0xfff + ((rebiased >> 13) & 1)) >> 13));
}

/* They sum to 1. */
typedef struct blend_shares {
    float own;
    float other;
} blend_shares;

ALWAYS_INLINE float blended_float(float own, float other, blend_shares shares) {
    return other * shares.other + own * shares.own;
}

/* The other's share, in 15 bits. */
ALWAYS_INLINE int16_t blend_level_share(blend_shares shares) {
    return (int16_t)MIN(shares.other * 0x1p15F + 0.5F, INT16_MAX);
}

/* The product is written as compilers recognise a rounding multiplication of 16 bits. */
ALWAYS_INLINE uint8_t blended_level(uint8_t own, uint8_t other, int16_t share) {
    const int16_t way = (int16_t)(other - own);
    return (uint8_t)(own + (int16_t)((((way * share) >> 14) + 1) >> 1));
}

#endif
