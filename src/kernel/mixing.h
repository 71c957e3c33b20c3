/* Kernels that mix whole images. The rules of kernels.h hold, but for which NaN a NaN becomes. */
#ifndef STOKER_KERNEL_MIXING_H
#define STOKER_KERNEL_MIXING_H

#include "base/image.h"
#include "kernel/items.h"

/* Replaces `count` items of `own` by their blend with those of `other`, which lie elsewhere. It
 * is computed as float32, or for uint8 with shares of 15 bits, and rounded to the nearest. */
typedef void blend_kernel(void *own, const void *other, size_t count, blend_shares shares);

enum { MOST_WEIGHED = 64 };

typedef struct mixing_kernels {
    blend_kernel *blend[STOKER_BFLOAT16 + 1]; /* by dtype */

    /* Adds up to MOST_WEIGHED uint8, uint16 or float32 images of one shape, in their order, with
     * weights that sum to 1. Integers are then truncated. */
    void (*weigh)(const stoker_image *images, const float *weights, size_t count,
                  const stoker_image *to);
} mixing_kernels;

/* clang-format off */
#define MIXING_FAMILIES(X, level) \
    X(blend, level) \
    X(blend_halves, level)
/* clang-format on */

/* The plain loop for float16, for the ends of rows. */
blend_kernel blend_halves_c;

#endif
