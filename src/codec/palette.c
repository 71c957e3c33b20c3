#include "codec/palette.h"

#include "base/numbers.h"
#include "codec/mode.h"

void palette_init(palette *self, stoker_bytes entries, palette_layout layout, stoker_mode mode) {
    *self = (palette){.mode = mode};
    for (size_t index = 0; index < entries.size / layout; index++) {
        const uint8_t *const entry = entries.data + index * layout;
        const uint32_t red = entry[layout == PALETTE_RGB ? 0 : 2];
        const uint32_t green = entry[1];
        const uint32_t blue = entry[layout == PALETTE_RGB ? 2 : 0];
        self->colours[index] =
            mode == STOKER_MODE_RGB ? red | green << 8 | blue << 16 : mode_luma(red, green, blue);
    }
}

static void look_up_grey(const uint32_t *colours, const uint8_t *restrict indices, size_t count,
                         uint8_t *restrict to) {
    for (size_t x = 0; x < count; x++) {
        to[x] = (uint8_t)colours[indices[x]];
    }
}

/* One store a pixel: the next pixel overwrites its fourth byte. */
static void look_up_rgb(const uint32_t *colours, const uint8_t *restrict indices, size_t count,
                        uint8_t *restrict to) {
#pragma GCC unroll 4
    for (size_t x = 0; x < count - 1; x++) {
        memcpy(to + 3 * x, &colours[indices[x]], 4);
    }
    memcpy(to + 3 * (count - 1), &colours[indices[count - 1]], 3);
}

void palette_apply(const palette *self, const uint8_t *indices, size_t count, uint8_t *to) {
    if (self->mode == STOKER_MODE_RGB) {
        look_up_rgb(self->colours, indices, count, to);
    } else if (self->mode == STOKER_MODE_GREY) {
        look_up_grey(self->colours, indices, count, to);
    } else {
        memcpy(to, indices, count);
    }
}
