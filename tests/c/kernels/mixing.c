#include "harness.h"

enum { MOST_IMAGES = 5, SIDE = 224, ITEMS = SIDE * SIDE * 3 };

/* Clears a bit of each exponent: its lowest, or for ordinary sizes all but the bias. */
static void make_finite(void *items, size_t count, stoker_dtype dtype, bool ordinary) {
    for (size_t index = 0; index < count; index++) {
        if (dtype == STOKER_FLOAT32) {
            uint32_t *const item = (uint32_t *)items + index;
            *item = ordinary ? (*item & 0x807fffff) | 0x3f000000 : *item & ~UINT32_C(0x800000);
        } else if (dtype > STOKER_FLOAT32) {
            uint16_t *const item = (uint16_t *)items + index;
            const int lowest = dtype == STOKER_FLOAT16 ? 0x400 : 0x80;
            *item = (uint16_t)(ordinary ? (*item & 0x807f) | 0x3f00 : *item & ~lowest);
        }
    }
}

static void *finite_items(trial *self, size_t count, stoker_dtype dtype, bool ordinary) {
    void *const items = trial_bytes(self, count * dtype_size(dtype), dtype_size(dtype));
    make_finite(items, count, dtype, ordinary);
    return items;
}

static void check_blend(const kernels *table, trial *self) {
    const stoker_dtype dtype = (stoker_dtype)trial_between(self, STOKER_UINT8, STOKER_BFLOAT16);
    const size_t count = (size_t)trial_size(self, 3000);
    const float share = (float)trial_between(self, 0, 40) / 40;
    void *const own = finite_items(self, count, dtype, false);
    const void *const other = finite_items(self, count, dtype, false);
    table->mixing.blend[dtype](own, other, count, (blend_shares){share, 1 - share});
}

static void check_weigh(const kernels *table, trial *self) {
    const stoker_dtype dtype = (stoker_dtype)trial_between(self, STOKER_UINT8, STOKER_FLOAT32);
    const int32_t height = trial_size(self, 3);
    const int32_t width = trial_size(self, 700);
    const stoker_shape shape = {height, width, trial_between(self, 1, 4), dtype};
    const size_t count = (size_t)trial_between(self, 1, MOST_IMAGES);
    stoker_image images[MOST_IMAGES];
    float weights[MOST_IMAGES];
    float left = 1;
    for (size_t index = 0; index < count; index++) {
        images[index] = trial_image(self, shape);
        for (int32_t row = 0; row < height; row++) {
            make_finite(image_row(&images[index], row), (size_t)width * (size_t)shape.channels,
                        dtype, false);
        }
        weights[index] = index + 1 < count ? left * (float)trial_between(self, 0, 9) / 9 : left;
        left = MAX(left - weights[index], 0);
    }
    const stoker_image to = trial_image(self, shape);
    table->mixing.weigh(images, weights, count, &to);
}

static void time_blend(const kernels *table, trial *self, timer *clock, const int32_t *arguments) {
    const stoker_dtype dtype = (stoker_dtype)arguments[0];
    void *const own = finite_items(self, ITEMS, dtype, true);
    const void *const other = finite_items(self, ITEMS, dtype, true);
    while (timer_next(clock)) {
        table->mixing.blend[dtype](own, other, ITEMS, (blend_shares){0.3F, 0.7F});
    }
}

static void time_weigh(const kernels *table, trial *self, timer *clock, const int32_t *arguments) {
    (void)arguments;
    static const float weights[] = {0.4F, 0.3F, 0.2F, 0.1F};
    stoker_image images[COUNT_OF(weights) + 1];
    for (size_t index = 0; index < COUNT_OF(images); index++) {
        images[index] = trial_dense_image(self, (stoker_shape){SIDE, SIDE, 3, STOKER_UINT8});
    }
    while (timer_next(clock)) {
        table->mixing.weigh(images + 1, weights, COUNT_OF(weights), images);
    }
}

static const kernel_check checks[] = {{"blend", check_blend}, {"weigh", check_weigh}};
static const kernel_timing timings[] = {
    {"blend 224x224x3 uint8", time_blend, {STOKER_UINT8}},
    {"blend 224x224x3 float32", time_blend, {STOKER_FLOAT32}},
    {"blend 224x224x3 float16", time_blend, {STOKER_FLOAT16}},
    {"blend 224x224x3 bfloat16", time_blend, {STOKER_BFLOAT16}},
    {"weigh four of 224x224x3", time_weigh, {0}},
};

const kernel_family mixing_family = {checks, COUNT_OF(checks), timings, COUNT_OF(timings)};
