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
    if (dtype == STOKER_UINT8) {
        for (size_t item = 0; item < count; item++) {
            to[item] = from[item];
        }
    } else if (dtype == STOKER_UINT16) {
        for (size_t item = 0; item < count; item++) {
            to[item] = ((const uint16_t *)from)[item];
        }
    } else {
        memcpy(to, from, count * sizeof *to);
    }
}

enum { FLOAT_INFINITY = 0x7f800000 };

static uint16_t to_bfloat16(float value) {
    const uint32_t bits = float_bits(value);
    if ((bits & INT32_MAX) > FLOAT_INFINITY) {
        return 0x7fc0;
    }
    return (uint16_t)((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

static uint16_t to_float16(float value) {
    const uint32_t sign = (float_bits(value) >> 16) & 0x8000;
    const uint32_t size = float_bits(value) & INT32_MAX;
    if (size >= float_bits(0x1p16F)) {
        return (uint16_t)(sign | (size > FLOAT_INFINITY ? 0x7e00 : 0x7c00));
    }
    if (size < float_bits(0x1p-14F)) {
        /* Beside 0.5 a float's last bit is worth 2^-24, as a subnormal's is, so the sum rounds. */
        return (uint16_t)(sign | (float_bits(__builtin_fabsf(value) + 0.5F) - float_bits(0.5F)));
    }
    const uint32_t rebiased = size - ((uint32_t)(127 - 15) << 23);
    return (uint16_t)(sign | ((rebiased + 0xfff + ((rebiased >> 13) & 1)) >> 13));
}

/* NaN becomes 0. */
static float clamp_level(float value, float highest) {
    return value > 0 ? MIN(value, highest) : 0;
}

void wide_store(const float *from, size_t count, stoker_dtype dtype, uint8_t *to) {
    uint16_t *const shorts = dtype_size(dtype) == 2 ? (uint16_t *)to : NULL;
    switch (dtype) {
    case STOKER_UINT8:
        for (size_t item = 0; item < count; item++) {
            to[item] = (uint8_t)clamp_level(from[item], UINT8_MAX);
        }
        break;
    case STOKER_UINT16:
        for (size_t item = 0; item < count; item++) {
            shorts[item] = (uint16_t)clamp_level(from[item], UINT16_MAX);
        }
        break;
    case STOKER_FLOAT32:
        memcpy(to, from, count * sizeof *from);
        break;
    case STOKER_INT32:
        for (size_t item = 0; item < count; item++) {
            ((int32_t *)to)[item] = (int32_t)CLAMP(from[item], -0x1p24F, 0x1p24F);
        }
        break;
    case STOKER_FLOAT16:
        for (size_t item = 0; item < count; item++) {
            shorts[item] = to_float16(from[item]);
        }
        break;
    case STOKER_BFLOAT16:
        for (size_t item = 0; item < count; item++) {
            shorts[item] = to_bfloat16(from[item]);
        }
        break;
    }
}
