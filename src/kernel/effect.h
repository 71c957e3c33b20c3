/* Kernels that make noise and lay things over an image. The rules of kernels.h hold. */
#ifndef STOKER_KERNEL_EFFECT_H
#define STOKER_KERNEL_EFFECT_H

#include "base/image.h"

typedef struct effect_kernels {
    /* The values at `count` positions from `first` on. Each depends only on the key and its
     * position. The two kinds are not independent under one key. */
    void (*uniform)(uint64_t key, uint64_t first, size_t count, float *to); /* in [0, 1) */
    void (*normal)(uint64_t key, uint64_t first, size_t count, float *to);  /* within 6.6 of 0 */
} effect_kernels;

/* clang-format off */
#define EFFECT_FAMILIES(X, level) \
    X(noise, level)
/* clang-format on */

#endif
