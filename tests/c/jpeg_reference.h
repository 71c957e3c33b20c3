/* libjpeg-turbo used plainly, as the reference, beside a way to run our own decoder. */
#ifndef STOKER_TESTS_JPEG_REFERENCE_H
#define STOKER_TESTS_JPEG_REFERENCE_H

#include "base/random.h"
#include "check.h"
#include "codec/jpeg/region.h"
#include "codec/jpeg/survey.h"

#include <setjmp.h>

#include <jpeglib.h>

#include <jerror.h>

typedef struct reference {
    struct jpeg_decompress_struct info;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    bool complained;
} reference;

static inline void reference_fail(j_common_ptr info) {
    longjmp(((reference *)info)->escape, 1);
}

static inline void reference_warn(j_common_ptr info, int level) {
    const int code = info->err->msg_code;
    ((reference *)info)->complained |= level < 0 && code != JWRN_EXTRANEOUS_DATA &&
                                       code != JWRN_JPEG_EOF && code != JWRN_JFIF_MAJOR &&
                                       code != JWRN_NOT_SEQUENTIAL;
}

/* The whole image as RGB. False if libjpeg-turbo fails, or makes pixels up. */
static inline bool reference_decode(stoker_bytes file, arena *memory, stoker_image *image) {
    reference *const self = arena_allocate(memory, 1, sizeof *self);
    CHECK(self);
    self->complained = false;
    self->info.err = jpeg_std_error(&self->errors);
    self->errors.error_exit = reference_fail;
    self->errors.emit_message = reference_warn;
    jpeg_create_decompress(&self->info);
    if (setjmp(self->escape)) {
        jpeg_destroy_decompress(&self->info);
        return false;
    }
    jpeg_mem_src(&self->info, file.data, file.size);
    jpeg_read_header(&self->info, TRUE);
    self->info.out_color_space = JCS_RGB;
    jpeg_start_decompress(&self->info);
    const stoker_shape shape = {(int32_t)self->info.output_height, (int32_t)self->info.output_width,
                                3, STOKER_UINT8};
    stoker_error error;
    CHECK(image_allocate(memory, shape, image, &error) == STOKER_OK);
    while (self->info.output_scanline < self->info.output_height) {
        JSAMPROW row = image_row(image, (int32_t)self->info.output_scanline);
        jpeg_read_scanlines(&self->info, &row, 1);
    }
    jpeg_destroy_decompress(&self->info);
    return !self->complained;
}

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

/* A rectangle as RGB, by our decoder. False if that fails. */
static inline bool own_decode(crew *team, scan *image, int32_t reduction, rectangle region,
                              arena *memory, stoker_image *result) {
    collector sink = {.sink = {collect}};
    const stoker_shape shape = {region.height, region.width, 3, STOKER_UINT8};
    stoker_error error;
    CHECK(image_allocate(memory, shape, &sink.image, &error) == STOKER_OK);
    *result = sink.image;
    if (region_decode(team, image, reduction, region, 3, memory, &sink.sink, &error) != STOKER_OK) {
        return false;
    }
    CHECK(sink.rows == region.height);
    return true;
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
