#include "transform/effect/shade.h"

ALWAYS_INLINE void shade_wide(shading how, const uint8_t *from, size_t width, size_t channels,
                              stoker_dtype dtype, uint8_t *to) {
    const float white = (float)dtype_white(dtype);
    for (size_t x = 0; x < width; x++) {
        const float strength = how.pattern[x] * how.scale + how.offset;
        const float gain = 1 + strength * how.gain;
        const float lift = strength * how.lift * white;
        for (size_t item = x * channels; item < (x + 1) * channels; item++) {
            if (dtype == STOKER_UINT16) {
                const float level = (float)((const uint16_t *)from)[item] * gain + lift;
                ((uint16_t *)to)[item] = (uint16_t)(CLAMP(level, 0, white) + 0.5F);
            } else {
                const float level = ((const float *)from)[item] * gain + lift;
                ((float *)to)[item] = CLAMP(level, 0, white);
            }
        }
    }
}

static void shade_groups(const shading *how, const stoker_image *from, int32_t row, size_t group,
                         const stoker_image *to) {
    const stoker_shape shape = from->shape;
    const size_t count = (size_t)shape.width * (size_t)shape.channels / group;
    if (shape.dtype == STOKER_UINT8) {
        kernels_get()->effect.shade(how, image_row(from, row), count, group, image_row(to, row));
    } else if (shape.dtype == STOKER_UINT16) {
        shade_wide(*how, image_row(from, row), count, group, STOKER_UINT16, image_row(to, row));
    } else {
        shade_wide(*how, image_row(from, row), count, group, STOKER_FLOAT32, image_row(to, row));
    }
}

void shade_row(const shading *how, const stoker_image *from, int32_t row, const stoker_image *to) {
    shade_groups(how, from, row, (size_t)from->shape.channels, to);
}

void shade_levels(const shading *how, const stoker_image *from, int32_t row,
                  const stoker_image *to) {
    shade_groups(how, from, row, 1, to);
}
