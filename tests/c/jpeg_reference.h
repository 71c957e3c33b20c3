/* libjpeg-turbo used plainly, as the reference, beside a way to run our own decoder. */
#ifndef STOKER_TESTS_JPEG_REFERENCE_H
#define STOKER_TESTS_JPEG_REFERENCE_H

#include "codec/jpeg/region.h"
#include "codec/jpeg/survey.h"
#include "crops.h"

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

#endif
