/* Turning a PNG's unfiltered rows into whole pixels. */
#ifndef STOKER_CODEC_PNG_EXPAND_H
#define STOKER_CODEC_PNG_EXPAND_H

#include "codec/palette.h"
#include "codec/png/chunks.h"

typedef struct png_expander {
    const png_file *file;
    stoker_shape shape; /* of the pixels that it makes */
    bool looks_up;
    bool stretches; /* grey of fewer bits to the range of a byte */
    palette colours;
    uint8_t *unpacked; /* a row of less than 8 bits a pixel, with one pixel a byte */
} png_expander;

/* A palette is applied, and 16 bits become 8, unless the mode is STOKER_MODE_UNCHANGED. */
stoker_shape png_expanded_shape(const png_file *file, stoker_mode mode);

stoker_status png_expander_init(png_expander *self, const png_file *file,
                                stoker_decode_options options, arena *memory, stoker_error *error);

/* Whether unfiltered rows are the pixels already. */
static inline bool png_expander_idle(const png_expander *self) {
    return self->file->depth == 8 && !self->looks_up;
}

/* Writes `count` pixels, at least one, starting from the row's pixel `first`. */
void png_expand(const png_expander *self, const uint8_t *row, size_t first, size_t count,
                uint8_t *to);

#endif
