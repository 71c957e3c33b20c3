/* What the levels of a warp's samplers share. */
#ifndef STOKER_KERNEL_GATHER_H
#define STOKER_KERNEL_GATHER_H

#include "kernel/kernels.h"

/* For the shapes that a level's intrinsics leave alone. */
warp_sampler nearest_c;
warp_sampler bilinear_avx2;
warp_sampler bilinear_neon;
warp_sampler bicubic_c;
void locate_avx2(const warp_layout *layout, coordinate_row row, place_row to);
void transpose_c(const stoker_image *from, const stoker_image *to);

/* The part of gather_init_avx2 that has a file of its own. */
void transpose_avx2(const stoker_image *from, const stoker_image *to);

/* Columns are made in bands, so that the lines that a band reads stay in the cache. */
enum { TRANSPOSED_BAND = 256 };

/* Transposes a square of pixels. */
typedef void square_transposer(const uint8_t *from, ptrdiff_t from_stride, uint8_t *to,
                               ptrdiff_t to_stride);

/* The last squares overlap those before them. */
ALWAYS_INLINE void transpose_by_squares(stoker_image from, stoker_image to, int32_t side,
                                        size_t size, square_transposer *transpose_square) {
    if (MIN(to.shape.width, to.shape.height) < side) {
        transpose_c(&from, &to);
        return;
    }
    for (int32_t start = 0; start < to.shape.width; start += TRANSPOSED_BAND) {
        const int32_t end = MIN(start + TRANSPOSED_BAND, to.shape.width);
        for (int32_t row = 0; row < to.shape.height; row += side) {
            const int32_t y = MIN(row, to.shape.height - side);
            for (int32_t column = start; column < end; column += side) {
                const int32_t x = MIN(column, to.shape.width - side);
                transpose_square(image_row(&from, x) + (size_t)y * size, from.stride,
                                 image_row(&to, y) + (size_t)x * size, to.stride);
            }
        }
    }
}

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
