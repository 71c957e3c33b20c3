#include "kernel/wide.h"

ALWAYS_INLINE double load_item(const uint8_t *item, stoker_dtype dtype) {
    return dtype == STOKER_UINT16 ? (double)*(const uint16_t *)item : (double)*(const float *)item;
}

ALWAYS_INLINE void store_item(double value, stoker_dtype dtype, uint8_t *item) {
    if (dtype == STOKER_UINT16) {
        *(uint16_t *)item = (uint16_t)CLAMP(value + 0.5, 0.0, (double)UINT16_MAX);
    } else {
        *(float *)item = (float)value;
    }
}

/* Makes `count` neighbouring items of one output, whose inputs lie `step` bytes apart. */
ALWAYS_INLINE void mix(const filter_axis *axis, int32_t output, const uint8_t *from, ptrdiff_t step,
                       size_t count, stoker_dtype dtype, uint8_t *to) {
    const double *const weights = axis->exact + (size_t)output * (size_t)axis->taps;
    const uint8_t *const window = from + axis->first[output] * step;
    const size_t size = dtype_size(dtype);
    for (size_t item = 0; item < count; item++) {
        double sum = 0;
        for (int32_t tap = 0; tap < axis->length[output]; tap++) {
            sum += load_item(window + tap * step + item * size, dtype) * weights[tap];
        }
        store_item(sum, dtype, to + item * size);
    }
}

ALWAYS_INLINE void mix_any(const filter_axis *axis, int32_t output, const uint8_t *from,
                           ptrdiff_t step, size_t count, stoker_dtype dtype, uint8_t *to) {
    if (dtype == STOKER_UINT16) {
        mix(axis, output, from, step, count, STOKER_UINT16, to);
    } else {
        mix(axis, output, from, step, count, STOKER_FLOAT32, to);
    }
}

void wide_filter_horizontal(const filter_axis *axis, const stoker_image *from,
                            const stoker_image *to) {
    const ptrdiff_t step = (ptrdiff_t)shape_pixel_bytes(from->shape);
    for (int32_t row = 0; row < from->shape.height; row++) {
        for (int32_t x = 0; x < axis->count; x++) {
            mix_any(axis, x, image_row(from, row), step, (size_t)from->shape.channels,
                    from->shape.dtype, image_row(to, row) + x * step);
        }
    }
}

void wide_filter_vertical(const filter_axis *axis, const stoker_image *from,
                          const stoker_image *to) {
    const size_t items = (size_t)to->shape.width * (size_t)to->shape.channels;
    for (int32_t row = 0; row < axis->count; row++) {
        mix_any(axis, row, from->pixels, from->stride, items, from->shape.dtype,
                image_row(to, row));
    }
}

void wide_load(const uint8_t *from, stoker_dtype dtype, size_t count, float *to) {
    kernels_get()->floats.load(from, dtype, count, to);
}

void wide_store(const float *from, size_t count, stoker_dtype dtype, uint8_t *to) {
    kernels_get()->floats.store(from, count, dtype, to);
}
