/* Lays a pattern of light and shade over all channels. */
#ifndef STOKER_TRANSFORM_EFFECT_SHADE_H
#define STOKER_TRANSFORM_EFFECT_SHADE_H

#include "kernel/kernels.h"

/* Writes one row of `to`, which has the shape of `from`. Levels are clamped to black and white. */
void shade_row(const shading *how, const stoker_image *from, int32_t row, const stoker_image *to);

/* The same, for a pattern with a value for each channel of each pixel. */
void shade_levels(const shading *how, const stoker_image *from, int32_t row,
                  const stoker_image *to);

#endif
