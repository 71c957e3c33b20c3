/* Makes a warp's pixels from their places. */
#include "kernel/kernels.h"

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

static void nearest(const warp_source *from, place_row places, uint8_t *to) {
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

/* Across in BILINEAR_BITS, so that a sum fits 16 bits; then down by a rounded product of halves. */
ALWAYS_INLINE uint8_t blend(uint16_t upper_pair, uint16_t lower_pair, uint32_t fractions,
                            int16_t bias) {
    const int16_t right = (int16_t)((((fractions & UINT16_MAX) >> (15 - BILINEAR_BITS)) + 1) >> 1);
    const int16_t left = (int16_t)((1 << BILINEAR_BITS) - right);
    const int16_t down = (int16_t)(fractions >> 17);
    const int16_t upper = (int16_t)((upper_pair & UINT8_MAX) * left + (upper_pair >> 8) * right);
    const int16_t lower = (int16_t)((lower_pair & UINT8_MAX) * left + (lower_pair >> 8) * right);
    const int16_t change = (int16_t)((((int16_t)(lower - upper) * down >> 14) + 1) >> 1);
    return (uint8_t)((int16_t)(upper + change + bias) >> BILINEAR_BITS);
}

ALWAYS_INLINE void bilinear_channel(warp_source from, size_t channels, place_row places,
                                    uint8_t *restrict to) {
    enum { RUN = 4 * WARP_GROUP };
    const int16_t bias = (int16_t)(from.rounds << (BILINEAR_BITS - 1));
    for (size_t start = 0; start < places.count; start += RUN) {
        const size_t count = MIN(RUN, places.count - start) / WARP_GROUP * WARP_GROUP;
        uint16_t upper[RUN];
        uint16_t lower[RUN];
        for (size_t index = 0; index < count; index++) {
            const uint8_t *const above = from.pixels + places.offsets[start + index];
            const uint8_t *const below = above + from.stride;
            upper[index] = (uint16_t)(above[0] | above[channels] << 8);
            lower[index] = (uint16_t)(below[0] | below[channels] << 8);
        }
        for (size_t index = 0; index < count; index++) {
            to[(start + index) * channels] =
                blend(upper[index], lower[index], places.fractions[start + index], bias);
        }
    }
}

static void bilinear(const warp_source *from, place_row places, uint8_t *to) {
    if (from->pixel_bytes == 1) {
        bilinear_channel(*from, 1, places, to);
        return;
    }
    warp_source plane = *from;
    for (size_t channel = 0; channel < from->pixel_bytes; channel++, plane.pixels++) {
        bilinear_channel(plane, from->pixel_bytes, places, to + channel);
    }
}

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

static void bicubic(const warp_source *from, place_row places, uint8_t *to) {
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

void LEVEL_NAME(sample_init)(kernels *table) {
    table->warp.nearest = nearest;
    table->warp.bilinear = bilinear;
    table->warp.bicubic = bicubic;
}
