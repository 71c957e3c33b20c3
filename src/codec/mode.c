#include "codec/mode.h"

#include "base/numbers.h"
#include "base/status.h"

enum { STRIP_ROWS = 16 };

stoker_shape mode_shape(stoker_shape stored, stoker_mode mode) {
    if (mode == STOKER_MODE_UNCHANGED) {
        return stored;
    }
    return (stoker_shape){stored.height, stored.width, mode == STOKER_MODE_RGB ? 3 : 1,
                          STOKER_UINT8};
}

/* `from` points at the high byte of the first pixel's first channel. */
ALWAYS_INLINE void row_to_grey(const uint8_t *restrict from, uint8_t *restrict to, size_t width,
                               size_t channels, size_t size) {
    for (size_t x = 0; x < width; x++) {
        const uint8_t *const pixel = from + x * channels * size;
        to[x] = channels >= 3 ? mode_luma(pixel[0], pixel[size], pixel[2 * size]) : pixel[0];
    }
}

/* Red, green and blue in the low three bytes. */
ALWAYS_INLINE uint32_t load_colour(const uint8_t *pixel, size_t channels, size_t size) {
    if (channels < 3) {
        return pixel[0] * UINT32_C(0x010101);
    }
    if (channels == 4 && size == 1) {
        return load_le32(pixel);
    }
    return (uint32_t)(pixel[0] | pixel[size] << 8 | pixel[2 * size] << 16);
}

/* One store a pixel: the next pixel overwrites its fourth byte. */
ALWAYS_INLINE void row_to_rgb(const uint8_t *restrict from, uint8_t *restrict to, size_t width,
                              size_t channels, size_t size) {
#pragma GCC unroll 4
    for (size_t x = 0; x < width - 1; x++) {
        const uint32_t colour = load_colour(from + x * channels * size, channels, size);
        memcpy(to + 3 * x, &colour, 4);
    }
    const uint32_t last = load_colour(from + (width - 1) * channels * size, channels, size);
    memcpy(to + 3 * (width - 1), &last, 3);
}

ALWAYS_INLINE void convert_rows(const stoker_image *from, const stoker_image *to, size_t channels,
                                size_t size) {
    const size_t width = (size_t)from->shape.width;
    for (int32_t row = 0; width > 0 && row < from->shape.height; row++) {
        const uint8_t *const high_bytes = image_row(from, row) + size - 1;
        if (to->shape.channels == 1) {
            row_to_grey(high_bytes, image_row(to, row), width, channels, size);
        } else {
            row_to_rgb(high_bytes, image_row(to, row), width, channels, size);
        }
    }
}

/* Constant arguments give each common layout a loop of its own. */
void mode_convert(const stoker_image *from, const stoker_image *to) {
    const size_t channels = (size_t)from->shape.channels;
    if (from->shape.dtype != STOKER_UINT8 && channels == 1) {
        convert_rows(from, to, 1, 2);
    } else if (from->shape.dtype != STOKER_UINT8) {
        convert_rows(from, to, channels, 2);
    } else if (channels == 1) {
        convert_rows(from, to, 1, 1);
    } else if (channels == 2) {
        convert_rows(from, to, 2, 1);
    } else if (channels == 3) {
        convert_rows(from, to, 3, 1);
    } else {
        convert_rows(from, to, 4, 1);
    }
}

stoker_status mode_apply(stoker_image *image, stoker_mode mode, arena *memory,
                         stoker_error *error) {
    const stoker_image given = *image;
    const stoker_shape wanted = mode_shape(given.shape, mode);
    if (shape_equal(wanted, given.shape)) {
        return STOKER_OK;
    }
    if (given.shape.dtype == STOKER_FLOAT32 || given.shape.channels > 4) {
        return FAIL(error, STOKER_INVALID, "only integer pixels of up to 4 channels have a mode");
    }
    RETURN_IF_FAILED(image_allocate(memory, wanted, image, error));
    mode_convert(&given, image);
    return STOKER_OK;
}

static stoker_status push(row_sink *sink, const stoker_image *strip, int32_t top,
                          stoker_error *error) {
    const mode_sink *const self = (mode_sink *)sink;
    for (int32_t done = 0; done < strip->shape.height; done += STRIP_ROWS) {
        const int32_t count = MIN(strip->shape.height - done, STRIP_ROWS);
        const stoker_image from = image_rows(strip, done, count);
        const stoker_image to = image_rows(&self->strip, 0, count);
        mode_convert(&from, &to);
        RETURN_IF_FAILED(self->next->push(self->next, &to, top + done, error));
    }
    return STOKER_OK;
}

stoker_status mode_sink_init(mode_sink *self, stoker_shape converted, row_sink *next, arena *memory,
                             stoker_error *error) {
    *self = (mode_sink){.sink = {push}, .next = next};
    converted.height = MIN(converted.height, STRIP_ROWS);
    return image_allocate(memory, converted, &self->strip, error);
}
