/* Weighted sums of images. */
#include "kernel/kernels.h"

/* So many sums stay in the first-level cache while each image is added. */
enum { HELD_SUMS = 1024 };

ALWAYS_INLINE float load_item(const void *items, size_t index, stoker_dtype dtype) {
    if (dtype == STOKER_FLOAT32) {
        return ((const float *)items)[index];
    }
    const uint16_t item = ((const uint16_t *)items)[index];
    return dtype == STOKER_UINT16 ? (float)item : from_bfloat16(item);
}

/* A uint16 is truncated, and is below 65536. A NaN made of bfloat16s has no
 * low bits, so rounding leaves it one. */
ALWAYS_INLINE void store_item(void *items, size_t index, stoker_dtype dtype, float value) {
    if (dtype == STOKER_UINT16) {
        ((uint16_t *)items)[index] = (uint16_t)(int32_t)value;
    } else if (dtype == STOKER_FLOAT32) {
        ((float *)items)[index] = value;
    } else {
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        ((uint16_t *)items)[index] = (uint16_t)((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
    }
}

ALWAYS_INLINE void blend(void *restrict own, const void *restrict other, size_t count,
                         blend_shares shares, stoker_dtype dtype) {
    for (size_t index = 0; index < count; index++) {
        const float sum =
            blended_float(load_item(own, index, dtype), load_item(other, index, dtype), shares);
        store_item(own, index, dtype, dtype == STOKER_UINT16 ? sum + 0.5F : sum);
    }
}

static void blend_uint8(void *restrict own, const void *restrict other, size_t count,
                        blend_shares shares) {
    const int16_t share = blend_level_share(shares);
    uint8_t *const ours = own;
    for (size_t index = 0; index < count; index++) {
        ours[index] = blended_level(ours[index], ((const uint8_t *)other)[index], share);
    }
}

static void blend_uint16(void *own, const void *other, size_t count, blend_shares shares) {
    blend(own, other, count, shares, STOKER_UINT16);
}

static void blend_float32(void *own, const void *other, size_t count, blend_shares shares) {
    blend(own, other, count, shares, STOKER_FLOAT32);
}

static void blend_bfloat16(void *own, const void *other, size_t count, blend_shares shares) {
    blend(own, other, count, shares, STOKER_BFLOAT16);
}

ALWAYS_INLINE void add_items(float *restrict sums, const void *restrict from, size_t items,
                             float weight, stoker_dtype dtype) {
    for (size_t index = 0; index < items; index++) {
        sums[index] += load_item(from, index, dtype) * weight;
    }
}

/* Some items of one row of each image. */
typedef struct stretch {
    int32_t row;
    size_t offset; /* in bytes */
    size_t items;
} stretch;

ALWAYS_INLINE void weigh_wide(const stoker_image *images, const float *weights, size_t count,
                              stretch part, uint8_t *to, stoker_dtype dtype) {
    _Alignas(CACHE_LINE) float sums[HELD_SUMS];
    memset(sums, 0, part.items * sizeof *sums);
    for (size_t image = 0; image < count; image++) {
        add_items(sums, image_row(&images[image], part.row) + part.offset, part.items,
                  weights[image], dtype);
    }
    for (size_t index = 0; index < part.items; index++) {
        store_item(to, index, dtype, sums[index]);
    }
}

/* Inlined, GCC would fuse the rounds of its caller's loop, and then not vectorise them. */
__attribute__((noinline)) static void
add_levels(uint16_t *restrict sums, const uint8_t *restrict from, size_t items, uint16_t weight) {
    for (size_t index = 0; index < items; index++) {
        const uint16_t level = (uint16_t)(from[index] << 8);
        sums[index] = (uint16_t)(sums[index] + (uint16_t)(((uint32_t)level * weight) >> 16));
    }
}

/* Sums are in 256ths of a level. A term falls short by under 1.5 of them, so with that much of a
 * start equal levels stay as they are; and MOST_WEIGHED terms pass 255 * 256 by under 256. */
static void weigh_levels(const stoker_image *images, const float *weights, size_t count,
                         stretch part, uint8_t *to) {
    _Alignas(CACHE_LINE) uint16_t sums[HELD_SUMS];
    for (size_t index = 0; index < part.items; index++) {
        sums[index] = (uint16_t)(count + count / 2);
    }
    for (size_t image = 0; image < count; image++) {
        add_levels(sums, image_row(&images[image], part.row) + part.offset, part.items,
                   (uint16_t)MIN(weights[image] * 0x1p16F + 0.5F, UINT16_MAX));
    }
    for (size_t index = 0; index < part.items; index++) {
        to[index] = (uint8_t)(sums[index] >> 8);
    }
}

static void weigh(const stoker_image *images, const float *weights, size_t count,
                  const stoker_image *to) {
    const size_t size = dtype_size(to->shape.dtype);
    const size_t items = shape_row_bytes(to->shape) / size;
    for (int32_t row = 0; row < to->shape.height; row++) {
        for (size_t first = 0; first < items; first += HELD_SUMS) {
            const stretch part = {row, first * size, MIN(items - first, HELD_SUMS)};
            uint8_t *const start = image_row(to, row) + part.offset;
            if (to->shape.dtype == STOKER_UINT8) {
                weigh_levels(images, weights, count, part, start);
            } else if (to->shape.dtype == STOKER_UINT16) {
                weigh_wide(images, weights, count, part, start, STOKER_UINT16);
            } else {
                weigh_wide(images, weights, count, part, start, STOKER_FLOAT32);
            }
        }
    }
}

void LEVEL_NAME(blend_init)(kernels *table) {
    table->mixing.blend[STOKER_UINT8] = blend_uint8;
    table->mixing.blend[STOKER_UINT16] = blend_uint16;
    table->mixing.blend[STOKER_FLOAT32] = blend_float32;
    table->mixing.blend[STOKER_BFLOAT16] = blend_bfloat16;
    table->mixing.weigh = weigh;
}
