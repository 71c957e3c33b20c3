/* Pillow's ImageEnhance.Sharpness: a blend with a smoothed image, whose outermost pixels are kept.
 */
#include "transform/filter/sharpness.h"

#include "kernel/wide.h"

#include <math.h>

static rectangle map_back(const step *self) {
    return step_neighbourhood(self, 1, 1);
}

static float item_at(const uint8_t *item, stoker_dtype dtype) {
    float value;
    wide_load(item, dtype, 1, &value);
    return value;
}

static void sharpen_item(const stoker_image *from, const uint8_t *item, float factor, uint8_t *to) {
    const stoker_dtype dtype = from->shape.dtype;
    const ptrdiff_t pixel = (ptrdiff_t)shape_pixel_bytes(from->shape);
    const float own = item_at(item, dtype);
    float sum = 4 * own;
    for (ptrdiff_t tap = 0; tap < 9; tap++) {
        sum += item_at(item + (tap / 3 - 1) * from->stride + (tap % 3 - 1) * pixel, dtype);
    }
    const float smooth = dtype == STOKER_UINT8 ? floorf(sum / 13 + 0.5F) : sum / 13;
    const float blended = smooth + factor * (own - smooth);
    const float level = CLAMP(blended, 0, (float)dtype_white(dtype));
    wide_store(&level, 1, dtype, to);
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const stoker_image from = image_view(image, rectangle_within(self->needed, given));
    RETURN_IF_FAILED(image_allocate(&space->scratch, from.shape, image, error));
    image_copy(&from, image);
    const rectangle inner = {1, 1, self->from.width - 2, self->from.height - 2};
    const rectangle part = rectangle_within(rectangle_overlap(inner, self->needed), self->needed);
    const size_t size = dtype_size(from.shape.dtype);
    const size_t pixel = shape_pixel_bytes(from.shape);
    for (int32_t y = part.top; y < part.top + part.height; y++) {
        for (size_t at = part.left * pixel; at < (part.left + part.width) * pixel; at += size) {
            sharpen_item(&from, image_row(&from, y) + at, *(const float *)self->parameters,
                         image_row(image, y) + at);
        }
    }
    return STOKER_OK;
}

static const step_type sharpness_step = {.map_back = map_back, .apply = apply};

stoker_status plan_sharpness(plan *drawn, double factor, stoker_error *error) {
    const float narrowed = (float)factor;
    return plan_append_with(drawn, &sharpness_step, drawn->shape, &narrowed, sizeof narrowed,
                            error);
}
