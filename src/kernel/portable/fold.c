/* The separable filter for what 16 bits cannot do. */
#include "kernel/kernels.h"

static void fold_floats(const void *const *lines, const float *weights, int32_t radius,
                        size_t count, float *restrict to) {
    memset(to, 0, count * sizeof *to);
    for (int32_t distance = radius; distance >= 0; distance--) {
        const float *const before = lines[radius - distance];
        const float *const after = lines[radius + distance];
        const float weight = weights[distance];
        for (size_t item = 0; item < count; item++) {
            to[item] += (before[item] + after[item]) * weight;
        }
    }
}

void LEVEL_NAME(fold_init)(kernels *table) {
    table->stencil.fold_floats = fold_floats;
}
