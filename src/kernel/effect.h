/* Kernels that make noise and lay things over an image. The rules of kernels.h hold. */
#ifndef STOKER_KERNEL_EFFECT_H
#define STOKER_KERNEL_EFFECT_H

#include "base/image.h"

typedef struct effect_kernels {
    char none;
} effect_kernels;

/* clang-format off */
#define EFFECT_FAMILIES(X, level)
/* clang-format on */

#endif
