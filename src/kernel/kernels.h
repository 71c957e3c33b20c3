/* The pixel loops that are chosen at run time.
 *
 * Every level gives the bytes that plain C gives. A kernel never allocates, locks or fails, and
 * touches nothing outside the rows of its images. */
#ifndef STOKER_KERNEL_KERNELS_H
#define STOKER_KERNEL_KERNELS_H

#include "base/cpu.h"
#include "base/image.h"
#include "base/numbers.h"
#include "kernel/blocks.h"
#include "kernel/casts.h"
#include "kernel/colour.h"
#include "kernel/effect.h"
#include "kernel/floats.h"
#include "kernel/items.h"
#include "kernel/lanes.h"
#include "kernel/mixing.h"
#include "kernel/stencil.h"
#include "kernel/warp.h"

enum { FILTER_TAP_GROUP = 4 };

/* How each of `count` outputs along one axis is mixed from the inputs. */
typedef struct filter_axis {
    int32_t count;
    int32_t taps;           /* weights an output: a multiple of FILTER_TAP_GROUP */
    const int32_t *first;   /* each output's first input; never decreases */
    const int32_t *length;  /* how many inputs it has: at least 1 */
    const int32_t *weights; /* zero past an output's length; each sign sums to under 1.9 */
    const double *exact;    /* the same before rounding, for pixels that are not uint8 */
    void *prepared;         /* the weights as the level's filter_prepare laid them out */
} filter_axis;

static inline size_t filter_prepared_bytes(const filter_axis *axis) {
    return ((size_t)axis->count + 16) * (size_t)axis->taps * 2 * sizeof(int32_t);
}

enum { LOOKUP_CHANNELS = 4 };

/* What each level of each channel becomes: the bits of a float32, float16 or bfloat16. */
typedef struct lookup_table {
    _Alignas(CACHE_LINE) uint32_t values[LOOKUP_CHANNELS][256];
    uint8_t bytes[LOOKUP_CHANNELS][4][256]; /* the same values, a byte at a time */
    size_t item_size;                       /* 2 or 4 */
} lookup_table;

/* Dense memory for one image, aligned for its items. */
typedef struct write_target {
    uint8_t *start;
    bool planar;
    bool streaming; /* too large to stay in the cache, so stores may bypass it */
} write_target;

enum { CHECKSUM_WORDS = 8, CHECKSUM_STRIPE = CHECKSUM_WORDS * 8 };

typedef struct checksum_state {
    uint64_t sums[CHECKSUM_WORDS];
    uint64_t keys[CHECKSUM_WORDS];
} checksum_state;

/* All images here are uint8, of any number of channels unless a comment limits it. */
typedef struct kernels {
    /* Fills axis->prepared, which is aligned to a cache line, for the next two. */
    void (*filter_prepare)(const filter_axis *axis);
    void (*filter_horizontal)(const filter_axis *axis, const stoker_image *from,
                              const stoker_image *to);
    void (*filter_vertical)(const filter_axis *axis, const stoker_image *from,
                            const stoker_image *to);

    /* Reverses each row. */
    void (*mirror)(const stoker_image *from, const stoker_image *to);

    /* Writes one dense plane a channel. */
    void (*split_planes)(const stoker_image *from, uint8_t *planes);

    /* Up to LOOKUP_CHANNELS channels. */
    void (*look_up)(const lookup_table *table, const stoker_image *from, write_target to);

    void (*checksum)(checksum_state *state, const uint8_t *data, size_t stripes);

    /* Carries the register on, without the inversions at either end. Also copies the bytes, unless
     * `copy` is NULL. */
    uint32_t (*crc32c)(uint32_t sum, const uint8_t *data, size_t size, uint8_t *copy);

    /* Copies a JPEG's scan up to its first marker, without the zero after each 0xff. */
    unstuffed (*unstuff)(const uint8_t *from, size_t size, uint8_t *to);

    /* Makes a set's tables from its codes; without `pairs`, not TABLE_AC_PAIRS. */
    void (*lanes_build)(lanes *self, int32_t set, bool pairs);

    /* Decode until a lane is at or past LANE_END. With the first, all use lane 0's tables. */
    void (*lanes_run_one)(lanes *self);
    void (*lanes_run_many)(lanes *self);

    /* Fills steps->arranged from steps->zigzag, for idct. */
    void (*arrange_quantizers)(quantizers *steps);

    /* Turn MCUs into pixels, and leave their blocks, which are aligned to a cache line, zeroed.
     * The second makes each block a square of `side` 4, 2 or 1. */
    void (*idct)(int16_t *blocks, int32_t mcus, const block_place *places, int32_t mcu_blocks);
    void (*idct_reduced)(int16_t *blocks, int32_t mcus, const block_place *places,
                         int32_t mcu_blocks, int32_t side);

    /* Makes two bytes of each of `count` samples, reading one more sample on either side. `far` is
     * the next nearest line, or NULL if lines are not doubled. See ROW_ROUNDING for these two. */
    void (*upsample)(const uint8_t *near, const uint8_t *far, size_t count, uint16_t *to);
    void (*ycbcr_to_rgb)(const uint8_t *luma, const uint8_t *blue, const uint8_t *red, size_t count,
                         uint8_t *to);

    float_kernels floats;
    cast_kernels casts;
    colour_kernels colour;
    warp_kernels warp;
    stencil_kernels stencil;
    effect_kernels effect;
    mixing_kernels mixing;
} kernels;

/* The kernels of the level that simd_choose picks. */
const kernels *kernels_get(void);

/* For a level that the CPU has. What the level does not implement comes from the one below. */
void kernels_init(kernels *table, simd_level level);

/* ---- For the files that implement kernels ---- */

/* Names a function in src/kernel/portable after the level that it is being compiled for. */
#define LEVEL_NAME(name) LEVEL_PASTE(name, KERNEL_LEVEL)
#define LEVEL_PASTE(name, level) LEVEL_PASTE_EXPANDED(name, level)
#define LEVEL_PASTE_EXPANDED(name, level) name##_##level

/* Each family overwrites its entries of the table, once a level. */
/* clang-format off */
#define KERNEL_FAMILIES(X, level) \
    X(filter, level) \
    X(layout, level) \
    X(checksum, level) \
    X(crc32c, level) \
    X(steps, level) \
    X(lanes, level) \
    X(blocks, level) \
    X(reduce, level) \
    X(upsample, level) \
    X(floats, level) \
    X(casts, level) \
    COLOUR_FAMILIES(X, level) \
    WARP_FAMILIES(X, level) \
    STENCIL_FAMILIES(X, level) \
    EFFECT_FAMILIES(X, level) \
    MIXING_FAMILIES(X, level)
/* clang-format on */

#define DECLARE_FAMILY(family, level) void family##_init_##level(kernels *table);
KERNEL_FAMILIES(DECLARE_FAMILY, c)
KERNEL_FAMILIES(DECLARE_FAMILY, avx2)
KERNEL_FAMILIES(DECLARE_FAMILY, avx512)
KERNEL_FAMILIES(DECLARE_FAMILY, neon)

/* The plain loops, for the shapes that a level leaves alone. */
void filter_horizontal_c(const filter_axis *axis, const stoker_image *from, const stoker_image *to);
void filter_vertical_c(const filter_axis *axis, const stoker_image *from, const stoker_image *to);
void mirror_c(const stoker_image *from, const stoker_image *to); /* any dtype */
void split_planes_c(const stoker_image *from, uint8_t *planes);
void look_up_c(const lookup_table *table, const stoker_image *from, write_target to);
unstuffed unstuff_c(const uint8_t *from, size_t size, uint8_t *to);

/* x to a power, modulo CRC32C's polynomial and with its bits reversed, as in the register. */
uint32_t crc32c_power(size_t exponent);

/* The image as one long row, if its rows leave no gaps: short rows waste a vector's tail. */
static inline stoker_image image_joined(const stoker_image *image) {
    const stoker_shape shape = image->shape;
    if (image->stride != (ptrdiff_t)shape_row_bytes(shape) || shape_bytes(shape) > INT32_MAX) {
        return *image;
    }
    return image_dense(image->pixels, shape_resized(shape, shape.width * shape.height, 1));
}

#endif
