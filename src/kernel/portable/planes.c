/* Sums and blends of a pixel's channels. */
#include "kernel/kernels.h"

static void merge_planes(const colour_planes *from, uint8_t *restrict to) {
    const colour_planes planes = *from;
    for (size_t pixel = 0; pixel < planes.count; pixel++) {
        to[3 * pixel] = planes.levels[0][pixel];
        to[3 * pixel + 1] = planes.levels[1][pixel];
        to[3 * pixel + 2] = planes.levels[2][pixel];
    }
}

/* The weights are 19595, 38470 and 7471 in 65536, taken a byte at a time to stay within 16 bits. */
static void luma(const colour_planes *from, uint8_t *restrict to) {
    const colour_planes planes = *from;
    for (size_t pixel = 0; pixel < planes.count; pixel++) {
        const uint16_t red = planes.levels[0][pixel];
        const uint16_t green = planes.levels[1][pixel];
        const uint16_t blue = planes.levels[2][pixel];
        const uint16_t high = (uint16_t)(76 * red + 150 * green + 29 * blue);
        const uint16_t low = (uint16_t)(139 * red + 70 * green + 47 * blue);
        to[pixel] = (uint8_t)((uint16_t)(high + (low >> 8) + 128) >> 8);
    }
}

static void blend(const uint8_t *bases, float factor, const colour_planes *planes) {
    const size_t count = planes->count;
    for (int plane = 0; plane < 3; plane++) {
        uint8_t *restrict const levels = planes->levels[plane];
        for (size_t pixel = 0; pixel < count; pixel++) {
            const float base = bases[pixel];
            levels[pixel] = truncate_to_byte(base + factor * ((float)levels[pixel] - base));
        }
    }
}

static void weigh(const colour_planes *from, level_weights weights, uint8_t *restrict to) {
    const colour_planes planes = *from;
    for (size_t pixel = 0; pixel < planes.count; pixel++) {
        int32_t sum = weights.offset;
        for (int plane = 0; plane < 3; plane++) {
            sum += weights.factors[plane] * (int16_t)planes.levels[plane][pixel];
        }
        to[pixel] = (uint8_t)CLAMP(sum >> weights.shift, 0, UINT8_MAX);
    }
}

void LEVEL_NAME(planes_init)(kernels *table) {
    table->colour.merge_planes = merge_planes;
    table->colour.luma = luma;
    table->colour.blend = blend;
    table->colour.weigh = weigh;
}
