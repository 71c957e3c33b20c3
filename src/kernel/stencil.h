/* Kernels that make each pixel from its neighbours. The rules of kernels.h hold. */
#ifndef STOKER_KERNEL_STENCIL_H
#define STOKER_KERNEL_STENCIL_H

#include "base/image.h"

typedef struct stencil_kernels {
    char none;
} stencil_kernels;

/* clang-format off */
#define STENCIL_FAMILIES(X, level)
/* clang-format on */

#endif
