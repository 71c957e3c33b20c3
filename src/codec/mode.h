/* Bringing grey, alpha and 16-bit pixels to RGB or grey, as Pillow's convert() does. */
#ifndef STOKER_CODEC_MODE_H
#define STOKER_CODEC_MODE_H

#include "base/image.h"

/* ITU-R 601 luma, in 16-bit fixed point. */
static inline uint8_t mode_luma(uint32_t red, uint32_t green, uint32_t blue) {
    return (uint8_t)((red * 19595 + green * 38470 + blue * 7471 + 0x8000) >> 16);
}

stoker_shape mode_shape(stoker_shape stored, stoker_mode mode);

/* `to` is uint8, with one channel or three. Alpha is dropped, and 16 bits keep their high byte. */
void mode_convert(const stoker_image *from, const stoker_image *to);

/* Replaces the image with a converted one in the arena, unless it is in the mode already. */
stoker_status mode_apply(stoker_image *image, stoker_mode mode, arena *memory, stoker_error *error);

/* Converts strips on their way to another sink. */
typedef struct mode_sink {
    row_sink sink;
    row_sink *next;
    stoker_image strip;
} mode_sink;

stoker_status mode_sink_init(mode_sink *self, stoker_shape converted, row_sink *next, arena *memory,
                             stoker_error *error);

#endif
