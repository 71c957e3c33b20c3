/* Drawing, collecting and comparing the crops that a decoder makes. */
#ifndef STOKER_TESTS_CROPS_H
#define STOKER_TESTS_CROPS_H

#include "base/image.h"
#include "base/random.h"
#include "check.h"

typedef struct collector {
    row_sink sink;
    stoker_image image;
    int32_t rows;
} collector;

static inline stoker_status collect(row_sink *sink, const stoker_image *strip, int32_t top,
                                    stoker_error *error) {
    (void)error;
    collector *const self = (collector *)sink;
    CHECK(top == self->rows && top + strip->shape.height <= self->image.shape.height);
    const stoker_image rows = image_rows(&self->image, top, strip->shape.height);
    CHECK(shape_equal(rows.shape, strip->shape));
    image_copy(strip, &rows);
    self->rows += strip->shape.height;
    return STOKER_OK;
}

static inline bool same_pixels(const stoker_image *part, const stoker_image *whole,
                               rectangle region) {
    const stoker_image expected = image_view(whole, region);
    for (int32_t row = 0; row < region.height; row++) {
        if (memcmp(image_row(part, row), image_row(&expected, row), shape_row_bytes(part->shape)) !=
            0) {
            return false;
        }
    }
    return true;
}

static inline rectangle random_rectangle(random_stream *random, int32_t width, int32_t height) {
    const int32_t left = (int32_t)random_below(random, (uint64_t)width);
    const int32_t top = (int32_t)random_below(random, (uint64_t)height);
    return (rectangle){left, top, 1 + (int32_t)random_below(random, (uint64_t)(width - left)),
                       1 + (int32_t)random_below(random, (uint64_t)(height - top))};
}

#endif
