#include "codec/jpeg/writer.h"

#include "base/status.h"
#include "codec/strided.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

/* The first room is for the headers and a byte for every so many; it doubles when it is full. */
enum { HEADER_ROOM = 4096, USUAL_RATIO = 4 };

typedef struct writer {
    struct jpeg_compress_struct info; /* first, so that callbacks can find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_destination_mgr destination;
    jmp_buf escape;
    arena *memory;
    uint8_t *file;
    size_t room;
} writer;

static _Noreturn void on_error(j_common_ptr info) {
    longjmp(((writer *)info)->escape, 1);
}

static uint8_t *allocate(writer *self, size_t size) {
    uint8_t *const bytes = arena_allocate(self->memory, size, 1);
    if (!bytes) {
        self->errors.msg_code = JERR_OUT_OF_MEMORY;
        on_error((j_common_ptr)self);
    }
    return bytes;
}

static void begin_file(j_compress_ptr info) {
    writer *const self = (writer *)info;
    self->file = allocate(self, self->room);
    self->destination.next_output_byte = self->file;
    self->destination.free_in_buffer = self->room;
}

static boolean double_room(j_compress_ptr info) {
    writer *const self = (writer *)info;
    self->file = memcpy(allocate(self, 2 * self->room), self->file, self->room);
    self->destination.next_output_byte = self->file + self->room;
    self->destination.free_in_buffer = self->room;
    self->room *= 2;
    return TRUE;
}

static void end_file(j_compress_ptr info) {
    (void)info;
}

static void write_image(writer *self, const stoker_strided_image *image, int32_t quality) {
    struct jpeg_compress_struct *const info = &self->info;
    jpeg_create_compress(info);
    info->dest = &self->destination;
    info->image_width = (JDIMENSION)image->shape.width;
    info->image_height = (JDIMENSION)image->shape.height;
    info->input_components = image->shape.channels;
    info->in_color_space = image->shape.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(info);
    jpeg_set_quality(info, quality, TRUE);
    jpeg_start_compress(info, TRUE);
    uint8_t *pixels = allocate(self, shape_row_bytes(image->shape));
    for (int32_t row = 0; row < image->shape.height; row++) {
        strided_copy_row(image, row, pixels);
        jpeg_write_scanlines(info, &pixels, 1);
    }
    jpeg_finish_compress(info);
}

/* What changes before the jump belongs to the caller, so it keeps its value. */
static stoker_status try_writing(writer *self, const stoker_strided_image *image, int32_t quality,
                                 stoker_error *error) {
    if (setjmp(self->escape) == 0) {
        write_image(self, image, quality);
        return STOKER_OK;
    }
    if (self->errors.msg_code == JERR_OUT_OF_MEMORY) {
        return FAIL_NO_MEMORY(error);
    }
    char message[JMSG_LENGTH_MAX];
    self->errors.format_message((j_common_ptr)self, message);
    return FAIL(error, STOKER_INVALID, "the JPEG cannot be written: %s", message);
}

stoker_status jpeg_write(const stoker_strided_image *image, int32_t quality, arena *memory,
                         stoker_bytes *file, stoker_error *error) {
    writer self = {
        .destination = {.init_destination = begin_file,
                        .empty_output_buffer = double_room,
                        .term_destination = end_file},
        .memory = memory,
        .room = HEADER_ROOM + shape_bytes(image->shape) / USUAL_RATIO,
    };
    self.info.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = on_error;
    const stoker_status status = try_writing(&self, image, quality, error);
    jpeg_destroy_compress(&self.info);
    *file = (stoker_bytes){self.file, self.room - self.destination.free_in_buffer};
    return status;
}
