/* For fuzzers of codecs: a crop must fail or succeed as the whole image does, with its pixels. */
#ifndef STOKER_TESTS_FUZZ_CROP_CHECK_H
#define STOKER_TESTS_FUZZ_CROP_CHECK_H

#include "../c/check.h"
#include "base/random.h"
#include "codec/decoder.h"

#include <string.h>

enum { FUZZED_PIXELS = 1 << 16, MODE_COUNT = STOKER_MODE_UNCHANGED + 1 };

typedef struct collector {
    row_sink sink;
    stoker_image image;
    int32_t rows;
} collector;

static stoker_status collect(row_sink *sink, const stoker_image *strip, int32_t top,
                             stoker_error *error) {
    (void)error;
    collector *const self = (collector *)sink;
    const stoker_image rows = image_rows(&self->image, top, strip->shape.height);
    CHECK(top == self->rows && shape_equal(rows.shape, strip->shape));
    image_copy(strip, &rows);
    self->rows += strip->shape.height;
    return STOKER_OK;
}

static stoker_status read_part(opened_image *opened, rectangle part, stoker_image *image) {
    stoker_error error;
    collector taker = {.sink = {collect}};
    const stoker_shape shape = shape_resized(opened->shape, part.width, part.height);
    CHECK(image_allocate(&opened->job.space->scratch, shape, &taker.image, &error) == STOKER_OK);
    const stoker_status status = decoder_read(opened, part, &taker.sink, &error);
    CHECK(status != STOKER_OK || taker.rows == part.height);
    *image = taker.image;
    return status;
}

static rectangle draw_part(random_stream *random, stoker_shape shape) {
    const int32_t left = (int32_t)random_below(random, (uint64_t)shape.width);
    const int32_t top = (int32_t)random_below(random, (uint64_t)shape.height);
    const int32_t width = 1 + (int32_t)random_below(random, (uint64_t)(shape.width - left));
    const int32_t height = 1 + (int32_t)random_below(random, (uint64_t)(shape.height - top));
    return (rectangle){left, top, width, height};
}

/* A picture's mode and the crop are drawn from the bytes. */
static void check_crop(stoker_bytes file, stoker_content content) {
    random_stream random = {stoker_checksum(file, 0), 0};
    const stoker_mode mode = (stoker_mode)random_below(&random, MODE_COUNT);
    const stoker_decode_options options = {
        .mode = content == STOKER_CONTENT_PICTURE ? mode : STOKER_MODE_UNCHANGED,
        .max_pixels = FUZZED_PIXELS,
        .content = content};
    decoder codecs = {0};
    workspace space = {0};
    stoker_error error;
    opened_image opened;
    if (decoder_open(&codecs, file, NULL, options, &space, &opened, &error) == STOKER_OK) {
        stoker_image whole;
        stoker_image crop;
        const rectangle part = draw_part(&random, opened.shape);
        const stoker_status status = read_part(&opened, shape_rectangle(opened.shape), &whole);
        CHECK(decoder_open(&codecs, file, NULL, options, &space, &opened, &error) == STOKER_OK);
        CHECK(read_part(&opened, part, &crop) == status);
        const stoker_image expected = image_view(&whole, part);
        for (int32_t row = 0; status == STOKER_OK && row < part.height; row++) {
            CHECK(!memcmp(image_row(&crop, row), image_row(&expected, row),
                          shape_row_bytes(crop.shape)));
        }
    }
    decoder_release(&codecs);
    arena_release(&space.scratch);
}

#endif
