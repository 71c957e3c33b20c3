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

void LEVEL_NAME(levels_init)(kernels *table) {
    table->colour.map_levels = map_levels;
}
