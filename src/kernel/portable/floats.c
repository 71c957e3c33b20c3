#include "kernel/kernels.h"

#if defined(__F16C__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(__clang__)
/* A sanitizer keeps it from vectorising the loop that asks for that. */
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

static void load(const uint8_t *from, stoker_dtype dtype, size_t count, float *restrict to) {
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

static void load_bytes(const uint8_t *from, size_t count, float factor, float correction,
                       float *restrict to) {
    for (size_t item = 0; item < count; item++) {
        to[item] = (float)from[item] * factor + (float)from[item] * correction;
    }
}

/* Compilers do not find these instructions by themselves. */
static void store_float16(const float *from, size_t count, uint16_t *restrict to) {
    size_t item = 0;
#if defined(__F16C__)
#pragma GCC unroll 4
    for (; item + 8 <= count; item += 8) {
        _mm_storeu_si128((__m128i *)(to + item),
                         _mm256_cvtps_ph(_mm256_loadu_ps(from + item), _MM_FROUND_TO_NEAREST_INT));
    }
#elif defined(__aarch64__)
    /* Plain C stays plain, so that the harness compares the two. */
    for (; LEVEL_NAME(floats_init) != floats_init_c && item + 4 <= count; item += 4) {
        vst1_u16(to + item, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(from + item))));
    }
#endif
    for (; item < count; item++) {
        to[item] = to_float16(from[item]);
    }
}

/* NaN becomes 0. Floats that are not negative have the order of their bits, and GCC vectorises
 * only a choice between integers. */
ALWAYS_INLINE int32_t clamp_level(float value, float highest) {
    const uint32_t kept = float_bits(value) & -(uint32_t)(float_bits(value) <= FLOAT_INFINITY);
    return (int32_t)bits_float(MIN(kept, float_bits(highest)));
}

static void store(const float *from, size_t count, stoker_dtype dtype, uint8_t *restrict to) {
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
        store_float16(from, count, shorts);
        break;
    case STOKER_BFLOAT16:
        for (size_t item = 0; item < count; item++) {
            shorts[item] = to_bfloat16(from[item]);
        }
        break;
    }
}

static void normalize(const float *from, const float *means, const float *deviations, size_t count,
                      float *restrict to) {
    for (size_t item = 0; item < count; item++) {
        to[item] = (from[item] - means[item]) / deviations[item];
    }
}

ALWAYS_INLINE void split_three(const uint8_t *restrict from, size_t width, size_t size,
                               uint8_t *restrict first, uint8_t *restrict second,
                               uint8_t *restrict third) {
#if defined(__clang__)
    /* Its estimate of the shuffles' cost is too high. */
#pragma clang loop vectorize_width(16)
#endif
    for (size_t x = 0; x < width; x++) {
        memcpy(first + x * size, from + 3 * x * size, size);
        memcpy(second + x * size, from + (3 * x + 1) * size, size);
        memcpy(third + x * size, from + (3 * x + 2) * size, size);
    }
}

ALWAYS_INLINE void split_sized(const stoker_image *from, const stoker_image *plane,
                               size_t plane_bytes, size_t size) {
    const size_t width = (size_t)from->shape.width;
    const size_t channels = (size_t)from->shape.channels;
    for (int32_t row = 0; row < from->shape.height; row++) {
        const uint8_t *const source = image_row(from, row);
        uint8_t *target = image_row(plane, row);
        if (channels == 3) {
            split_three(source, width, size, target, target + plane_bytes,
                        target + 2 * plane_bytes);
            continue;
        }
        for (size_t channel = 0; channel < channels; channel++, target += plane_bytes) {
            for (size_t x = 0; x < width; x++) {
                memcpy(target + x * size, source + (x * channels + channel) * size, size);
            }
        }
    }
}

static void split(const stoker_image *from, const stoker_image *plane, size_t plane_bytes) {
    const size_t size = dtype_size(from->shape.dtype);
    if (size == 1) {
        split_sized(from, plane, plane_bytes, 1);
    } else if (size == 2) {
        split_sized(from, plane, plane_bytes, 2);
    } else {
        split_sized(from, plane, plane_bytes, 4);
    }
}

void LEVEL_NAME(floats_init)(kernels *table) {
    table->floats = (float_kernels){load, store, load_bytes, normalize, split};
}
