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

/* ITU-R 601 luma, in 16-bit fixed point. */
static uint8_t luma(uint32_t red, uint32_t green, uint32_t blue) {
    return (uint8_t)((red * 19595 + green * 38470 + blue * 7471 + 0x8000) >> 16);
}

static void convert_row(const uint8_t *from, stoker_shape shape, uint8_t *to, bool to_grey) {
    const size_t size = dtype_size(shape.dtype);
    const size_t step = shape_pixel_bytes(shape);
    const size_t next_channel = shape.channels >= 3 ? size : 0;
    const uint8_t *pixel = from + size - 1;
    for (size_t x = 0; x < (size_t)shape.width; x++, pixel += step) {
        if (to_grey) {
            to[x] = luma(pixel[0], pixel[next_channel], pixel[2 * next_channel]);
        } else {
            to[3 * x] = pixel[0];
            to[3 * x + 1] = pixel[next_channel];
            to[3 * x + 2] = pixel[2 * next_channel];
        }
    }
}

void mode_convert(const stoker_image *from, const stoker_image *to) {
    for (int32_t row = 0; row < from->shape.height; row++) {
        convert_row(image_row(from, row), from->shape, image_row(to, row), to->shape.channels == 1);
    }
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
