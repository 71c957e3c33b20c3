/* Kernels that change each pixel by itself. The rules of kernels.h hold. */
#ifndef STOKER_KERNEL_COLOUR_H
#define STOKER_KERNEL_COLOUR_H

#include "base/image.h"

/* Pixels with their channels apart. Planes that a kernel writes overlap nothing. */
typedef struct colour_planes {
    uint8_t *levels[3];
    size_t count;
} colour_planes;

/* A larger factor would change no result. */
enum { MOST_BLEND_FACTOR = 256 };

/* All levels are uint8. */
typedef struct colour_kernels {
    /* With 256 entries of `maps` a channel. */
    void (*map_levels)(const uint8_t *maps, const stoker_image *from, const stoker_image *to);

    uint64_t (*sum_levels)(const uint8_t *levels, size_t count);

    /* Each result is as long as a row. */
    void (*column_extremes)(const stoker_image *image, uint8_t *lowest, uint8_t *highest);

    void (*merge_planes)(const colour_planes *from, uint8_t *to);

    /* Pillow's grey. */
    void (*luma)(const colour_planes *from, uint8_t *to);

    /* Multiplies each level's distance from its pixel's base, as Pillow's blend does. */
    void (*blend)(const uint8_t *bases, float factor, const colour_planes *planes);
} colour_kernels;

/* clang-format off */
#define COLOUR_FAMILIES(X, level) \
    X(levels, level) \
    X(planes, level)
/* clang-format on */

#endif
