/* Kernels that move pixels. The rules of kernels.h hold. */
#ifndef STOKER_KERNEL_WARP_H
#define STOKER_KERNEL_WARP_H

#include "base/image.h"

typedef struct warp_kernels {
    char none;
} warp_kernels;

/* clang-format off */
#define WARP_FAMILIES(X, level)
/* clang-format on */

#endif
