/* Bilinear sampling, a channel at a time. */
#include "kernel/gather.h"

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

void LEVEL_NAME(bilinear)(const warp_source *from, place_row places, uint8_t *to) {
    if (from->pixel_bytes == 1) {
        bilinear_channel(*from, 1, places, to);
        return;
    }
    warp_source plane = *from;
    for (size_t channel = 0; channel < from->pixel_bytes; channel++, plane.pixels++) {
        bilinear_channel(plane, from->pixel_bytes, places, to + channel);
    }
}

void LEVEL_NAME(bilinear_init)(kernels *table) {
    table->warp.bilinear = LEVEL_NAME(bilinear);
}
