#include "codec/bmp.h"

#include "base/numbers.h"
#include "codec/palette.h"
#include "codec/strips.h"

#include <stdlib.h>

/* Where the fields are. The information header starts with its own size. */
enum {
    PIXELS_OFFSET_AT = 10,
    INFORMATION_AT = 14,
    WIDTH_AT = 18,
    HEIGHT_AT = 22,
    BITS_AT = 28,
    COMPRESSION_AT = 30,
    COLOURS_AT = 46,
};
enum { VERSION_3 = 40, VERSION_4 = 108, VERSION_5 = 124, ROW_ALIGNMENT = 4 };

typedef struct bitmap {
    stoker_image stored; /* its channels are an index, BGR or BGRX */
    stoker_bytes entries;
    palette colours;
} bitmap;

static bool matches(stoker_bytes encoded) {
    return encoded.size >= INFORMATION_AT + VERSION_3 && memcmp(encoded.data, "BM", 2) == 0;
}

static bool find_rows(stoker_bytes file, size_t start, stoker_image *stored) {
    const int32_t width = (int32_t)load_le32(file.data + WIDTH_AT);
    const int32_t signed_height = (int32_t)load_le32(file.data + HEIGHT_AT);
    const int32_t bits = file.data[BITS_AT] | file.data[BITS_AT + 1] << 8;
    if (width < 1 || signed_height == 0 || signed_height == INT32_MIN ||
        (bits != 8 && bits != 24 && bits != 32)) {
        return false;
    }
    const stoker_shape shape = {MAX(signed_height, -signed_height), width, bits / 8, STOKER_UINT8};
    const size_t stride = ROUND_UP(shape_row_bytes(shape), ROW_ALIGNMENT);
    if (start > file.size || (file.size - start) / stride < (size_t)shape.height) {
        return false;
    }
    *stored = (stoker_image){(uint8_t *)file.data + start, (ptrdiff_t)stride, shape};
    if (signed_height > 0) {
        *stored = (stoker_image){image_row(stored, shape.height - 1), -stored->stride, shape};
    }
    return true;
}

/* False if the file is not of the plain kind. */
static bool parse(stoker_bytes file, bitmap *self) {
    const size_t start = load_le32(file.data + PIXELS_OFFSET_AT);
    const size_t version = load_le32(file.data + INFORMATION_AT);
    const size_t headers = INFORMATION_AT + version;
    if ((version != VERSION_3 && version != VERSION_4 && version != VERSION_5) || start < headers ||
        load_le32(file.data + COMPRESSION_AT) != 0 || !find_rows(file, start, &self->stored)) {
        return false;
    }
    self->entries = (stoker_bytes){file.data + headers, 0};
    if (self->stored.shape.channels > 1) {
        return true;
    }
    const size_t stated = load_le32(file.data + COLOURS_AT);
    self->entries.size = (stated ? stated : PALETTE_ENTRIES) * PALETTE_BGRX;
    return stated <= PALETTE_ENTRIES && self->entries.size <= start - headers;
}

static stoker_status open_bmp(codec_job *job, stoker_error *error) {
    if (!*job->state) {
        *job->state = malloc(sizeof(bitmap));
    }
    bitmap *const self = *job->state;
    if (!self) {
        return FAIL_NO_MEMORY(error);
    }
    if (!parse(job->encoded, self)) {
        return FAIL(error, STOKER_UNSUPPORTED, "this BMP is truncated, or of an unusual kind");
    }
    palette_init(&self->colours, self->entries, PALETTE_BGRX, job->options.mode);
    job->shape = self->stored.shape;
    job->shape.channels = job->shape.channels == 1 ? palette_channels(job->options.mode) : 3;
    return STOKER_OK;
}

/* Four bytes are moved for each pixel but the last, and the next pixel overwrites the fourth. */
ALWAYS_INLINE void reverse_channels(const uint8_t *restrict from, size_t count, size_t size,
                                    uint8_t *restrict to) {
#pragma GCC unroll 4
    for (size_t x = 0; x < count - 1; x++) {
        const uint32_t colour = load_be32(from + x * size) >> 8;
        memcpy(to + 3 * x, &colour, 4);
    }
    for (size_t channel = 0; channel < 3; channel++) {
        to[3 * (count - 1) + channel] = from[(count - 1) * size + 2 - channel];
    }
}

static void make_row(const void *context, int32_t row, size_t left, size_t count, uint8_t *to) {
    const bitmap *const self = context;
    const size_t size = shape_pixel_bytes(self->stored.shape);
    const uint8_t *const from = image_row(&self->stored, row) + left * size;
    if (size == 1) {
        palette_apply(&self->colours, from, count, to);
    } else if (size == 3) {
        reverse_channels(from, count, 3, to);
    } else {
        reverse_channels(from, count, 4, to);
    }
}

static stoker_status decode(codec_job *job, rectangle region, row_sink *sink, stoker_error *error) {
    return push_made_rows(job, region, make_row, *job->state, sink, error);
}

const codec bmp_codec = {.matches = matches, .open = open_bmp, .decode = decode, .release = free};
