/* For fuzzers of codecs: a crop must fail or succeed as the whole image does, with its pixels. */
#ifndef STOKER_TESTS_FUZZ_CROP_CHECK_H
#define STOKER_TESTS_FUZZ_CROP_CHECK_H

#include "../c/crops.h"
#include "codec/decoder.h"

enum { FUZZED_PIXELS = 1 << 16, MODE_COUNT = STOKER_MODE_UNCHANGED + 1 };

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
        const rectangle part = random_rectangle(&random, opened.shape.width, opened.shape.height);
        const stoker_status status = read_part(&opened, shape_rectangle(opened.shape), &whole);
        CHECK(decoder_open(&codecs, file, NULL, options, &space, &opened, &error) == STOKER_OK);
        CHECK(read_part(&opened, part, &crop) == status);
        CHECK(status != STOKER_OK || same_pixels(&crop, &whole, part));
    }
    decoder_release(&codecs);
    arena_release(&space.scratch);
}

#endif
