#include "codec/orientation.h"

#include "base/numbers.h"
#include "base/status.h"
#include "kernel/kernels.h"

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
            (type == TYPE_SHORT || type == TYPE_LONG) &&
            read_number(entry + 4, 4, big_endian) == 1) {
            const uint32_t value = read_number(entry + 8, type == TYPE_SHORT ? 2 : 4, big_endian);
            return value >= 1 && value <= LAST_ORIENTATION ? (int)value : 1;
        }
        place += TIFF_ENTRY;
    }
    return 0;
}

/* The digit that follows the prefix, or -1 if the text does not start with the two. */
static int digit_after(stoker_bytes text, const char *prefix) {
    const size_t size = strlen(prefix);
    if (text.size <= size || memcmp(text.data, prefix, size) != 0) {
        return -1;
    }
    return text.data[size] >= '0' && text.data[size] <= '9' ? text.data[size] - '0' : -1;
}

int orientation_from_xmp(stoker_bytes xmp) {
    for (size_t place = 0; place < xmp.size; place++) {
        const stoker_bytes rest = {xmp.data + place, xmp.size - place};
        if (rest.data[0] != 't') {
            continue;
        }
        const int attribute = digit_after(rest, "tiff:Orientation=\"");
        const int value = attribute >= 0 ? attribute : digit_after(rest, "tiff:Orientation>");
        if (value >= 0) {
            return value >= 1 && value <= LAST_ORIENTATION ? value : 1;
        }
    }
    return 0;
}

bool orientation_transposes(int orientation) {
    return orientation >= 5;
}

bool orientation_mirrors_across(int orientation) {
    return orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7;
}

bool orientation_mirrors_down(int orientation) {
    return orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8;
}

stoker_shape orientation_shape(stoker_shape stored, int orientation) {
    return orientation_transposes(orientation) ? shape_resized(stored, stored.height, stored.width)
                                               : stored;
}

rectangle orientation_map_back(rectangle part, stoker_shape upright, int orientation) {
    if (orientation_mirrors_across(orientation)) {
        part.left = upright.width - part.left - part.width;
    }
    if (orientation_mirrors_down(orientation)) {
        part.top = upright.height - part.top - part.height;
    }
    return orientation_transposes(orientation)
               ? (rectangle){part.top, part.left, part.height, part.width}
               : part;
}

static stoker_image upside_down(const stoker_image *image) {
    return (stoker_image){image_row(image, image->shape.height - 1), -image->stride, image->shape};
}

static void place_columns(const stoker_image *strip, int32_t top, const stoker_image *upright,
                          bool mirrored) {
    const int32_t count = strip->shape.height;
    const int32_t left = mirrored ? upright->shape.width - top - count : top;
    const stoker_image rows = mirrored ? upside_down(strip) : *strip;
    const stoker_image columns =
        image_view(upright, (rectangle){left, 0, count, upright->shape.height});
    kernels_get()->warp.transpose(&rows, &columns);
}

static void place_rows(const stoker_image *strip, int32_t top, const stoker_image *upright,
                       bool mirrored) {
    const stoker_image rows = image_rows(upright, top, strip->shape.height);
    if (!mirrored) {
        image_copy(strip, &rows);
    } else if (strip->shape.dtype == STOKER_UINT8) {
        kernels_get()->mirror(strip, &rows);
    } else {
        mirror_c(strip, &rows);
    }
}

static stoker_status push(row_sink *sink, const stoker_image *strip, int32_t top,
                          stoker_error *error) {
    (void)error;
    const orientation_sink *const self = (orientation_sink *)sink;
    const stoker_image upright =
        orientation_mirrors_down(self->orientation) ? upside_down(&self->upright) : self->upright;
    if (orientation_transposes(self->orientation)) {
        place_columns(strip, top, &upright, orientation_mirrors_across(self->orientation));
    } else {
        place_rows(strip, top, &upright, orientation_mirrors_across(self->orientation));
    }
    return STOKER_OK;
}

stoker_status orientation_sink_init(orientation_sink *self, stoker_shape upright, int orientation,
                                    arena *memory, stoker_error *error) {
    *self = (orientation_sink){.sink = {push}, .orientation = orientation};
    return image_allocate(memory, upright, &self->upright, error);
}
