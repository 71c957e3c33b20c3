/* Blending float16, which no compiler vectorises from portable source. */
#include "kernel/wide.h"

enum { HELD_SUMS = 256, HALF_SIGN = 0x8000, HALF_INFINITY = 0x7c00, FLOAT_INFINITY = 0x7f800000 };

static float from_half(uint16_t half) {
    const uint32_t size = half & (HALF_SIGN - 1);
    const uint32_t bits = (uint32_t)(half & HALF_SIGN) << 16 | size << 13 |
                          (size >= HALF_INFINITY ? FLOAT_INFINITY : 0);
    float value;
    memcpy(&value, &bits, sizeof value);
    /* The exponents' biases are 127 and 15. Multiplying puts subnormals right too. */
    return value * 0x1p112F;
}

void blend_halves_c(void *own, const void *other, size_t count, blend_shares shares) {
    float sums[HELD_SUMS];
    for (size_t first = 0; first < count; first += HELD_SUMS) {
        uint16_t *const ours = (uint16_t *)own + first;
        const uint16_t *const theirs = (const uint16_t *)other + first;
        const size_t items = MIN(count - first, HELD_SUMS);
        for (size_t index = 0; index < items; index++) {
            sums[index] =
                from_half(theirs[index]) * shares.other + from_half(ours[index]) * shares.own;
        }
        wide_store(sums, items, STOKER_FLOAT16, (uint8_t *)ours);
    }
}

void blend_halves_init_c(kernels *table) {
    table->mixing.blend[STOKER_FLOAT16] = blend_halves_c;
}
