#include "engine/planes.h"

#include <limits.h>

stoker_status planes_check(box_masks masks, stoker_shape shape, stoker_error *error) {
    const size_t count = masks.boxes.count;
    /* No decoded image is without channels. */
    const size_t channels = masks.as_bits ? MAX(DIVIDE_UP(count, CHAR_BIT), 1) : count;
    if (!masks.boxes.boxes) {
        return FAIL(error, STOKER_INVALID,
                    "it has a plane for each box, but no field is the boxes");
    }
    if ((size_t)shape.channels != channels) {
        return FAIL(error, STOKER_BAD_SAMPLE, "%d masks for %zu boxes", shape.channels, count);
    }
    return STOKER_OK;
}

ALWAYS_INLINE void take_bit(const uint8_t *restrict from, size_t count, size_t stride, uint8_t bit,
                            uint8_t *restrict to) {
    for (size_t x = 0; x < count; x++) {
        to[x] = (from[x * stride] & bit) != 0;
    }
}

/* Constant strides let the usual counts of boxes be vectorised. */
static void take_bits(const uint8_t *row, stoker_shape shape, size_t plane, uint8_t *to) {
    const uint8_t *const from = row + plane / CHAR_BIT;
    const uint8_t bit = (uint8_t)(1 << plane % CHAR_BIT);
    const size_t count = (size_t)shape.width;
    if (shape.channels == 1) {
        take_bit(from, count, 1, bit, to);
    } else if (shape.channels == 2) {
        take_bit(from, count, 2, bit, to);
    } else {
        take_bit(from, count, (size_t)shape.channels, bit, to);
    }
}

ALWAYS_INLINE void take_sized(const uint8_t *restrict row, stoker_shape shape, size_t plane,
                              size_t size, uint8_t *restrict to) {
    for (size_t x = 0; x < (size_t)shape.width; x++) {
        memcpy(to + x * size, row + (x * (size_t)shape.channels + plane) * size, size);
    }
}

static void take_channel(const uint8_t *row, stoker_shape shape, size_t plane, uint8_t *to) {
    if (shape.dtype == STOKER_UINT8) {
        take_sized(row, shape, plane, 1, to);
    } else if (shape.dtype == STOKER_UINT16) {
        take_sized(row, shape, plane, 2, to);
    } else {
        take_sized(row, shape, plane, 4, to);
    }
}

stoker_status planes_write(box_masks masks, const stoker_image *image, destination where,
                           stoker_error *error) {
    const stoker_shape plane = {image->shape.height, image->shape.width, 1, image->shape.dtype};
    stoker_value form = {.shape = plane, .channels_first = true, .planar = true};
    form.shape.channels = 0;
    for (size_t index = 0; index < masks.boxes.count; index++) {
        form.shape.channels += !isnan(masks.boxes.boxes[index].left);
    }
    write_target target;
    RETURN_IF_FAILED(destination_claim(where, form, shape_bytes(form.shape), &target, error));
    for (int32_t row = 0; row < plane.height; row++) {
        size_t offset = (size_t)row * shape_row_bytes(plane);
        for (size_t index = 0; index < masks.boxes.count; index++) {
            if (!isnan(masks.boxes.boxes[index].left)) {
                (masks.as_bits ? take_bits : take_channel)(image_row(image, row), image->shape,
                                                           index, target.start + offset);
                offset += shape_bytes(plane);
            }
        }
    }
    return STOKER_OK;
}
