/* The plain loops that pick pixels from scattered places. */
#include "kernel/gather.h"

/* Moving `moved` bytes, a power of two, is one load and one store. */
ALWAYS_INLINE void copy_pixels(const uint8_t *pixels, place_row places, size_t size, size_t moved,
                               uint8_t *to) {
    for (size_t start = 0; start < places.count; start += WARP_GROUP) {
#pragma GCC unroll 16
        for (size_t index = 0; index < WARP_GROUP; index++) {
            memcpy(to + (start + index) * size, pixels + places.offsets[start + index], moved);
        }
    }
}

void nearest_c(const warp_source *from, place_row places, uint8_t *to) {
    const size_t size = from->pixel_bytes;
    if (size == 1) {
        copy_pixels(from->pixels, places, 1, 1, to);
    } else if (size == 3) {
        copy_pixels(from->pixels, places, 3, 4, to);
    } else if (size <= WARP_SLACK) {
        copy_pixels(from->pixels, places, size, WARP_SLACK, to);
    } else {
        copy_pixels(from->pixels, places, size, size, to);
    }
}

void bicubic_c(const warp_source *from, place_row places, uint8_t *to) {
    const size_t channels = from->pixel_bytes;
    for (size_t index = 0; index < places.count; index++) {
        int32_t across[4];
        int32_t down[4];
        fixed_weights(places.fractions[index] & UINT16_MAX, from->sharpness, across);
        fixed_weights(places.fractions[index] >> WARP_BITS, from->sharpness, down);
        for (size_t channel = 0; channel < channels; channel++) {
            const uint8_t *row = from->pixels + places.offsets[index] + channel;
            int32_t sum = from->rounds << (2 * CUBIC_BITS - 1);
            for (size_t tap = 0; tap < 4; tap++, row += from->stride) {
                sum += down[tap] * (across[0] * row[0] + across[1] * row[channels] +
                                    across[2] * row[2 * channels] + across[3] * row[3 * channels]);
            }
            *to++ = (uint8_t)CLAMP(sum >> 2 * CUBIC_BITS, 0, UINT8_MAX);
        }
    }
}

/* Moving `moved` bytes spoils the next pixel, which is written next; so the last row and column
 * of the output move only their own. */
ALWAYS_INLINE void transpose_pixels(stoker_image from, stoker_image to, size_t size, size_t moved) {
    for (int32_t start = 0; start < to.shape.width; start += TRANSPOSED_BAND) {
        const int32_t end = MIN(start + TRANSPOSED_BAND, to.shape.width);
        for (int32_t row = 0; row < to.shape.height; row++) {
            const uint8_t *const column = from.pixels + (size_t)row * size;
            uint8_t *const target = image_row(&to, row);
            const int32_t roomy = row + 1 < to.shape.height ? end - 1 : start;
#pragma GCC unroll 8
            for (ptrdiff_t x = start; x < roomy; x++) {
                memcpy(target + (size_t)x * size, column + x * from.stride, moved);
            }
            for (ptrdiff_t x = roomy; x < end; x++) {
                memcpy(target + (size_t)x * size, column + x * from.stride, size);
            }
        }
    }
}

void transpose_c(const stoker_image *from, const stoker_image *to) {
    const size_t size = shape_pixel_bytes(from->shape);
    if (size == 1) {
        transpose_pixels(*from, *to, 1, 1);
    } else if (size == 2) {
        transpose_pixels(*from, *to, 2, 2);
    } else if (size == 3) {
        transpose_pixels(*from, *to, 3, 4);
    } else if (size == 4) {
        transpose_pixels(*from, *to, 4, 4);
    } else if (size == 12) {
        transpose_pixels(*from, *to, 12, 16);
    } else {
        transpose_pixels(*from, *to, size, size);
    }
}

void gather_init_c(kernels *table) {
    table->warp.nearest = nearest_c;
    table->warp.bicubic = bicubic_c;
    table->warp.transpose = transpose_c;
}
