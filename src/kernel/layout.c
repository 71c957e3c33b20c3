/* Moving pixels about, in plain C. */
#include "kernel/kernels.h"

ALWAYS_INLINE void mirror_sized(const stoker_image *from, const stoker_image *to, size_t size) {
    const size_t width = (size_t)from->shape.width;
    for (int32_t row = 0; row < from->shape.height; row++) {
        const uint8_t *const source = image_row(from, row);
        uint8_t *const target = image_row(to, row);
        for (size_t x = 0; x < width; x++) {
            memcpy(target + x * size, source + (width - 1 - x) * size, size);
        }
    }
}

void mirror_c(const stoker_image *from, const stoker_image *to) {
    const size_t size = shape_pixel_bytes(from->shape);
    if (size == 1) {
        mirror_sized(from, to, 1);
    } else if (size == 3) {
        mirror_sized(from, to, 3);
    } else if (size == 4) {
        mirror_sized(from, to, 4);
    } else {
        mirror_sized(from, to, size);
    }
}

void split_planes_c(const stoker_image *from, uint8_t *planes) {
    const size_t width = (size_t)from->shape.width;
    const size_t channels = (size_t)from->shape.channels;
    const size_t plane_bytes = width * (size_t)from->shape.height;
    for (int32_t row = 0; row < from->shape.height; row++) {
        const uint8_t *const source = image_row(from, row);
        for (size_t channel = 0; channel < channels; channel++) {
            uint8_t *const target = planes + channel * plane_bytes + (size_t)row * width;
            for (size_t x = 0; x < width; x++) {
                target[x] = source[x * channels + channel];
            }
        }
    }
}

ALWAYS_INLINE void look_up_sized(const lookup_table *table, const stoker_image *from,
                                 write_target to, size_t size) {
    const size_t width = (size_t)from->shape.width;
    const size_t channels = (size_t)from->shape.channels;
    const size_t pixel_step = to.planar ? size : size * channels;
    const size_t channel_step = to.planar ? width * (size_t)from->shape.height * size : size;
    for (int32_t row = 0; row < from->shape.height; row++) {
        const uint8_t *const levels = image_row(from, row);
        for (size_t channel = 0; channel < channels; channel++) {
            uint8_t *const target =
                to.start + (size_t)row * width * pixel_step + channel * channel_step;
            for (size_t x = 0; x < width; x++) {
                const uint8_t level = levels[x * channels + channel];
                memcpy(target + x * pixel_step, &table->values[channel][level], size);
            }
        }
    }
}

void look_up_c(const lookup_table *table, const stoker_image *from, write_target to) {
    if (table->item_size == 2) {
        look_up_sized(table, from, to, 2);
    } else {
        look_up_sized(table, from, to, 4);
    }
}

void layout_init_c(kernels *table) {
    table->mirror = mirror_c;
    table->split_planes = split_planes_c;
    table->look_up = look_up_c;
}
