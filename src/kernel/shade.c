#include "kernel/shade.h"

static int32_t multiply_rounded(int32_t a, int32_t b) {
    return (a * b + (1 << 14)) >> 15;
}

void shade_c(const shading *how, const uint8_t *from, size_t width, size_t channels, uint8_t *to) {
    const fixed_shading fixed = shading_fixed(how);
    for (size_t x = 0; x < width; x++) {
        const int32_t unlimited = (int32_t)(how->pattern[x] * fixed.scale + fixed.offset);
        const int32_t strength = CLAMP(unlimited, INT16_MIN, INT16_MAX);
        for (size_t item = x * channels; item < (x + 1) * channels; item++) {
            const int32_t full =
                multiply_rounded(from[item] << LEVEL_BITS, fixed.gain) + fixed.lift;
            const int32_t change =
                multiply_rounded(multiply_rounded(full, strength), 1 << (15 - CHANGE_BITS));
            to[item] = (uint8_t)CLAMP(from[item] + change, 0, UINT8_MAX);
        }
    }
}

void shade_init_c(kernels *table) {
    table->effect.shade = shade_c;
}
