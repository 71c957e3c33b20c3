/* Turning indices into the pixels of a mode. */
#ifndef STOKER_CODEC_PALETTE_H
#define STOKER_CODEC_PALETTE_H

#include "stoker.h"

enum { PALETTE_ENTRIES = 256 };

/* The value is the size of an entry. */
typedef enum palette_layout { PALETTE_RGB = 3, PALETTE_BGRX = 4 } palette_layout;

typedef struct palette {
    stoker_mode mode;
    uint32_t colours[PALETTE_ENTRIES];
} palette;

/* Under STOKER_MODE_UNCHANGED the indices are kept, as masks need. */
static inline int32_t palette_channels(stoker_mode mode) {
    return mode == STOKER_MODE_RGB ? 3 : 1;
}

/* Takes up to PALETTE_ENTRIES. An index past them is black, as in Pillow. */
void palette_init(palette *self, stoker_bytes entries, palette_layout layout, stoker_mode mode);

/* `count` is at least 1. */
void palette_apply(const palette *self, const uint8_t *indices, size_t count, uint8_t *to);

#endif
