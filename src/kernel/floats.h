/* Kernels that take an image to floats, and from there into a batch. The rules of kernels.h hold,
 * and no result overlaps an input. */
#ifndef STOKER_KERNEL_FLOATS_H
#define STOKER_KERNEL_FLOATS_H

#include "base/image.h"

typedef struct float_kernels {
    /* These are wide_load and wide_store. */
    void (*load)(const uint8_t *from, stoker_dtype dtype, size_t count, float *to);
    void (*store)(const float *from, size_t count, stoker_dtype dtype, uint8_t *to);

    /* level factor + level correction, each product rounded. */
    void (*load_bytes)(const uint8_t *from, size_t count, float factor, float correction,
                       float *to);

    /* (level - mean) / deviation. */
    void (*normalize)(const float *from, const float *means, const float *deviations, size_t count,
                      float *to);

    /* Any dtype. Writes the first channel to `plane`, and each other one so many bytes further. */
    void (*split)(const stoker_image *from, const stoker_image *plane, size_t plane_bytes);
} float_kernels;

#endif
