/* What the levels of a warp's samplers share. */
#ifndef STOKER_KERNEL_GATHER_H
#define STOKER_KERNEL_GATHER_H

#include "kernel/kernels.h"

/* For the numbers of channels that a level's intrinsics leave alone. */
warp_sampler bilinear_avx2;
warp_sampler bilinear_neon;
warp_sampler bicubic_c;
void transpose_c(const stoker_image *from, const stoker_image *to);

/* The vector samplers work on pixels of this many lanes, whatever the channels. */
enum { PIXEL_LANES = 4 };

/* They sum to one exactly, so that a flat area keeps its level. */
ALWAYS_INLINE void fixed_weights(uint32_t fraction, float sharpness, int32_t weights[4]) {
    enum { ONE = 1 << CUBIC_BITS };
    float exact[4];
    cubic_weights((float)(int32_t)fraction / WARP_ONE, sharpness, exact);
    weights[0] = (int32_t)(exact[0] * ONE - 0.5F);
    weights[2] = (int32_t)(exact[2] * ONE + 0.5F);
    weights[3] = (int32_t)(exact[3] * ONE - 0.5F);
    weights[1] = ONE - weights[0] - weights[2] - weights[3];
}

/* The weights of a group of places: across, and then down. */
typedef struct cubic_group {
    int16_t weights[WARP_GROUP][8];
} cubic_group;

ALWAYS_INLINE void weigh_group(const uint32_t *restrict fractions, float sharpness,
                               cubic_group *restrict to) {
    uint16_t halves[2 * WARP_GROUP];
    uint32_t pairs[2 * WARP_GROUP][2];
    memcpy(halves, fractions, sizeof halves);
    for (size_t index = 0; index < COUNT_OF(halves); index++) {
        int32_t weights[4];
        fixed_weights(halves[index], sharpness, weights);
        pairs[index][0] = (uint16_t)weights[0] | (uint32_t)weights[1] << 16;
        pairs[index][1] = (uint16_t)weights[2] | (uint32_t)weights[3] << 16;
    }
    memcpy(to, pairs, sizeof pairs);
}

/* For 1 to PIXEL_LANES channels, the bytes of four pixels without their unused lanes. */
static const uint8_t closing_picks[PIXEL_LANES][16] = {
    {0, 4, 8, 12},
    {0, 1, 4, 5, 8, 9, 12, 13},
    {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14},
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
};

#endif
