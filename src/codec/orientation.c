#include "codec/orientation.h"

#include "base/numbers.h"
#include "base/status.h"

enum { TIFF_HEADER = 8, TIFF_ENTRY = 12, TAG_ORIENTATION = 0x0112, TYPE_SHORT = 3, TYPE_LONG = 4 };

static uint32_t read_number(const uint8_t *bytes, int size, bool big_endian) {
    uint32_t value = 0;
    for (int index = 0; index < size; index++) {
        value = value << 8 | bytes[big_endian ? index : size - 1 - index];
    }
    return value;
}

int orientation_from_exif(stoker_bytes exif) {
    static const char prefix[6] = "Exif\0";
    while (exif.size >= sizeof prefix && memcmp(exif.data, prefix, sizeof prefix) == 0) {
        exif = (stoker_bytes){exif.data + sizeof prefix, exif.size - sizeof prefix};
    }
    if (exif.size < TIFF_HEADER ||
        (memcmp(exif.data, "II", 2) != 0 && memcmp(exif.data, "MM", 2) != 0)) {
        return 0;
    }
    const bool big_endian = exif.data[0] == 'M';
    size_t place = read_number(exif.data + 4, 4, big_endian);
    if (place > exif.size - 2) {
        return 0;
    }
    uint32_t entries = read_number(exif.data + place, 2, big_endian);
    for (place += 2; entries > 0 && place + TIFF_ENTRY <= exif.size; entries--) {
        const uint8_t *const entry = exif.data + place;
        const uint32_t type = read_number(entry + 2, 2, big_endian);
        if (read_number(entry, 2, big_endian) == TAG_ORIENTATION &&
            (type == TYPE_SHORT || type == TYPE_LONG)) {
            const uint32_t value = read_number(entry + 8, type == TYPE_SHORT ? 2 : 4, big_endian);
            return value >= 1 && value <= 8 ? (int)value : 1;
        }
        place += TIFF_ENTRY;
    }
    return 0;
}

/* The upright image is the stored one transposed, if at all, and then mirrored. */
static bool transposes(int orientation) {
    return orientation >= 5;
}

static bool mirrors_across(int orientation) {
    return orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7;
}

static bool mirrors_down(int orientation) {
    return orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8;
}

stoker_shape orientation_shape(stoker_shape stored, int orientation) {
    return transposes(orientation) ? shape_resized(stored, stored.height, stored.width) : stored;
}

rectangle orientation_map_back(rectangle part, stoker_shape upright, int orientation) {
    if (mirrors_across(orientation)) {
        part.left = upright.width - part.left - part.width;
    }
    if (mirrors_down(orientation)) {
        part.top = upright.height - part.top - part.height;
    }
    return transposes(orientation) ? (rectangle){part.top, part.left, part.height, part.width}
                                   : part;
}

/* Goes down the strip's columns, so that a transposed strip is written in runs. */
ALWAYS_INLINE void scatter(stoker_image strip, uint8_t *corner, ptrdiff_t column_step,
                           ptrdiff_t row_step, size_t size) {
    enum { BAND = 8 };
    for (int32_t top = 0; top < strip.shape.height; top += BAND) {
        const int32_t end = MIN(top + BAND, strip.shape.height);
        for (int32_t x = 0; x < strip.shape.width; x++) {
            for (int32_t row = top; row < end; row++) {
                memcpy(corner + x * column_step + row * row_step,
                       image_row(&strip, row) + (size_t)x * size, size);
            }
        }
    }
}

static stoker_status push(row_sink *sink, const stoker_image *strip, int32_t top,
                          stoker_error *error) {
    (void)error;
    const orientation_sink *const self = (orientation_sink *)sink;
    const size_t size = shape_pixel_bytes(strip->shape);
    uint8_t *corner = self->upright.pixels;
    ptrdiff_t across = (ptrdiff_t)size;
    ptrdiff_t down = self->upright.stride;
    if (mirrors_across(self->orientation)) {
        corner += (self->upright.shape.width - 1) * across;
        across = -across;
    }
    if (mirrors_down(self->orientation)) {
        corner += (self->upright.shape.height - 1) * down;
        down = -down;
    }
    const ptrdiff_t column_step = transposes(self->orientation) ? down : across;
    const ptrdiff_t row_step = transposes(self->orientation) ? across : down;
    if (size == 3) {
        scatter(*strip, corner + top * row_step, column_step, row_step, 3);
    } else if (size == 1) {
        scatter(*strip, corner + top * row_step, column_step, row_step, 1);
    } else {
        scatter(*strip, corner + top * row_step, column_step, row_step, size);
    }
    return STOKER_OK;
}

stoker_status orientation_sink_init(orientation_sink *self, stoker_shape upright, int orientation,
                                    arena *memory, stoker_error *error) {
    *self = (orientation_sink){.sink = {push}, .orientation = orientation};
    return image_allocate(memory, upright, &self->upright, error);
}
