/* Loops over pixels of any dtype. The filters are plain C at every level. */
#ifndef STOKER_KERNEL_WIDE_H
#define STOKER_KERNEL_WIDE_H

#include "kernel/kernels.h"

/* For uint16 and float32. Sums are doubles, and each pass rounds to the dtype, as in Pillow. */
void wide_filter_horizontal(const filter_axis *axis, const stoker_image *from,
                            const stoker_image *to);
void wide_filter_vertical(const filter_axis *axis, const stoker_image *from,
                          const stoker_image *to);

/* `count` uint8, uint16 or float32 items, as floats. */
void wide_load(const uint8_t *from, stoker_dtype dtype, size_t count, float *to);

/* Floats as any dtype. Integers are truncated and clamped; short floats round to nearest even. */
void wide_store(const float *from, size_t count, stoker_dtype dtype, uint8_t *to);

#endif
