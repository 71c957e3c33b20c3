/* Kernels that change each pixel by itself. The rules of kernels.h hold. */
#ifndef STOKER_KERNEL_COLOUR_H
#define STOKER_KERNEL_COLOUR_H

#include "base/image.h"

typedef struct colour_kernels {
    /* uint8, with 256 entries of `maps` a channel. */
    void (*map_levels)(const uint8_t *maps, const stoker_image *from, const stoker_image *to);
} colour_kernels;

/* clang-format off */
#define COLOUR_FAMILIES(X, level) \
    X(levels, level)
/* clang-format on */

#endif
