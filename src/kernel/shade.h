/* The fixed point of the shade kernel, which every level shares. */
#ifndef STOKER_KERNEL_SHADE_H
#define STOKER_KERNEL_SHADE_H

#include "kernel/kernels.h"

/* A change of level has so many bits after the point: gain level + lift white is within 510 of 0,
 * and then fits an int16. Levels are shifted by one bit more, so that a gain of 1 fits too. */
enum { CHANGE_BITS = 6, LEVEL_BITS = CHANGE_BITS + 1 };

/* Products lose 15 bits, with rounding. */
typedef struct fixed_shading {
    float scale;
    float offset;
    int16_t gain;
    int16_t lift;
} fixed_shading;

static inline fixed_shading shading_fixed(const shading *how) {
    return (fixed_shading){how->scale * INT16_MAX, how->offset * INT16_MAX,
                           (int16_t)(CLAMP(how->gain, -1, 1) * (1 << 14)),
                           (int16_t)(CLAMP(how->lift, -1, 1) * (UINT8_MAX << CHANGE_BITS))};
}

void shade_c(const shading *how, const uint8_t *from, size_t width, size_t channels, uint8_t *to);

#endif
