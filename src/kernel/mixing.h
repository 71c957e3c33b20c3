/* Kernels that mix whole images. The rules of kernels.h hold. */
#ifndef STOKER_KERNEL_MIXING_H
#define STOKER_KERNEL_MIXING_H

#include "base/image.h"

typedef struct mixing_kernels {
    char none;
} mixing_kernels;

/* clang-format off */
#define MIXING_FAMILIES(X, level)
/* clang-format on */

#endif
