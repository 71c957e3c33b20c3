#include "kernel/kernels.h"

static void map_levels(const uint8_t *maps, const stoker_image *from, const stoker_image *to) {
    const size_t channels = (size_t)from->shape.channels;
    const size_t count = shape_row_bytes(from->shape);
    for (int32_t row = 0; row < from->shape.height; row++) {
        const uint8_t *const source = image_row(from, row);
        uint8_t *const target = image_row(to, row);
        for (size_t channel = 0; channel < channels; channel++) {
            for (size_t item = channel; item < count; item += channels) {
                target[item] = maps[channel * 256 + source[item]];
            }
        }
    }
}

static uint64_t sum_levels(const uint8_t *levels, size_t count) {
    /* So many levels fit a sum of 16 bits, of which a vector holds the most. */
    enum { RUN = 256 };
    uint64_t total = 0;
    for (; count >= RUN; count -= RUN, levels += RUN) {
        uint16_t sum = 0;
        for (size_t item = 0; item < RUN; item++) {
            sum = (uint16_t)(sum + levels[item]);
        }
        total += sum;
    }
    for (size_t item = 0; item < count; item++) {
        total += levels[item];
    }
    return total;
}

static void column_extremes(const stoker_image *image, uint8_t *restrict lowest,
                            uint8_t *restrict highest) {
    const size_t count = shape_row_bytes(image->shape);
    memset(lowest, UINT8_MAX, count);
    memset(highest, 0, count);
    for (int32_t row = 0; row < image->shape.height; row++) {
        const uint8_t *const levels = image_row(image, row);
        for (size_t item = 0; item < count; item++) {
            lowest[item] = MIN(lowest[item], levels[item]);
            highest[item] = MAX(highest[item], levels[item]);
        }
    }
}

void LEVEL_NAME(levels_init)(kernels *table) {
    table->colour.map_levels = map_levels;
    table->colour.sum_levels = sum_levels;
    table->colour.column_extremes = column_extremes;
}
