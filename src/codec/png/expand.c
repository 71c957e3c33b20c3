#include "codec/png/expand.h"

#include "base/numbers.h"

stoker_shape png_expanded_shape(const png_file *file, stoker_mode mode) {
    const bool wide = file->depth == 16 && mode == STOKER_MODE_UNCHANGED;
    const int32_t channels = file->indexed ? palette_channels(mode) : file->channels;
    return (stoker_shape){file->height, file->width, channels, wide ? STOKER_UINT16 : STOKER_UINT8};
}

stoker_status png_expander_init(png_expander *self, const png_file *file,
                                stoker_decode_options options, arena *memory, stoker_error *error) {
    const stoker_mode mode = options.mode;
    *self = (png_expander){.file = file,
                           .shape = png_expanded_shape(file, mode),
                           .looks_up = file->indexed && mode != STOKER_MODE_UNCHANGED,
                           .stretches = !file->indexed && options.content != STOKER_CONTENT_MASK};
    if (self->looks_up) {
        palette_init(&self->colours, file->palette, PALETTE_RGB, mode);
    }
    if (file->depth < 8) {
        self->unpacked = arena_allocate(memory, ROUND_UP((size_t)file->width, 8), 1);
        return self->unpacked ? STOKER_OK : FAIL_NO_MEMORY(error);
    }
    return STOKER_OK;
}

ALWAYS_INLINE void unpack_bytes(const uint8_t *restrict row, size_t first, size_t end,
                                uint8_t *restrict to, size_t depth, bool scale) {
    const size_t pixels = 8 / depth;
    const uint8_t mask = (uint8_t)((1 << depth) - 1);
    const uint8_t factor = scale ? 255 / mask : 1;
    for (size_t byte = first / pixels; byte < DIVIDE_UP(end, pixels); byte++) {
        for (size_t pixel = 0; pixel < pixels; pixel++) {
            const uint8_t level = (row[byte] >> (8 - depth * (pixel + 1))) & mask;
            to[byte * pixels + pixel] = (uint8_t)(level * factor);
        }
    }
}

static void unpack(const png_expander *self, const uint8_t *row, size_t first, size_t end) {
    const bool scale = self->stretches;
    if (self->file->depth == 1) {
        unpack_bytes(row, first, end, self->unpacked, 1, scale);
    } else if (self->file->depth == 2) {
        unpack_bytes(row, first, end, self->unpacked, 2, scale);
    } else {
        unpack_bytes(row, first, end, self->unpacked, 4, scale);
    }
}

static void convert_wide(const uint8_t *restrict from, size_t values, uint8_t *restrict to,
                         stoker_dtype dtype) {
    if (dtype == STOKER_UINT8) {
        for (size_t index = 0; index < values; index++) {
            to[index] = from[2 * index];
        }
        return;
    }
    for (size_t index = 0; index < values; index++) {
        const uint16_t value = load_be16(from + 2 * index);
        memcpy(to + 2 * index, &value, sizeof value);
    }
}

void png_expand(const png_expander *self, const uint8_t *row, size_t first, size_t count,
                uint8_t *to) {
    const size_t channels = (size_t)self->file->channels;
    if (self->file->depth < 8) {
        unpack(self, row, first, first + count);
        row = self->unpacked;
    }
    if (self->file->depth == 16) {
        convert_wide(row + 2 * first * channels, count * channels, to, self->shape.dtype);
    } else if (self->looks_up) {
        palette_apply(&self->colours, row + first, count, to);
    } else {
        memcpy(to, row + first * channels, count * channels);
    }
}
