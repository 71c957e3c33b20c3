#include "harness.h"

enum { SIDE = 224, ROW_ITEMS = SIDE * 3 };

static float draw_float(trial *self, double reach) {
    return (float)random_uniform(&self->random, -reach, reach);
}

static float *draw_floats(trial *self, size_t count, double reach) {
    float *const values = trial_bytes(self, count * sizeof *values, sizeof *values);
    for (size_t item = 0; item < count; item++) {
        values[item] = draw_float(self, reach);
    }
    return values;
}

/* Half of them lie just before a multiple of 2^32, where every counter wraps. */
static uint64_t draw_position(trial *self) {
    const uint64_t anywhere = random_bits(&self->random) >> 8;
    return trial_between(self, 0, 1) ? anywhere
                                     : (anywhere | UINT32_MAX) - (uint64_t)trial_size(self, 2000);
}

static void check_noise(const kernels *table, trial *self) {
    const uint64_t key = random_bits(&self->random);
    const uint64_t first = draw_position(self);
    const size_t count = (size_t)trial_size(self, 2000);
    table->effect.uniform(key, first, count, trial_bytes(self, count * 4, 4));
    table->effect.normal(key, first, count, trial_bytes(self, count * 4, 4));
}

static void check_add_noise(const kernels *table, trial *self) {
    const size_t count = (size_t)trial_size(self, 300);
    const float *const noise = draw_floats(self, count, 6);
    noise_scale scale = {.clip = trial_between(self, 0, 1)};
    scale.mean = draw_float(self, 1);
    scale.sigma = draw_float(self, trial_size(self, 100000)) / 4;
    const uint8_t *const bytes = trial_bytes(self, count, 1);
    const float *const floats = draw_floats(self, count, 1);
    table->effect.add_noise_bytes(bytes, noise, scale, count, trial_bytes(self, count, 1));
    table->effect.add_noise_floats(floats, noise, scale, count, draw_floats(self, count, 1));
}

static void check_shade(const kernels *table, trial *self) {
    const size_t width = (size_t)trial_between(self, 1, 140);
    const size_t channels = (size_t)trial_channels(self);
    shading how = {.pattern = draw_floats(self, width, 1)};
    how.scale = draw_float(self, 1);
    how.offset = draw_float(self, 0.5);
    how.gain = draw_float(self, 1.2);
    how.lift = draw_float(self, 1.2);
    const uint8_t *const from = trial_bytes(self, width * channels, 1);
    table->effect.shade(&how, from, width, channels, trial_bytes(self, width * channels, 1));
}

static void check_patterns(const kernels *table, trial *self) {
    const size_t count = (size_t)trial_size(self, 200);
    plasma_points points = {.noise = draw_floats(self, count, 1), .amplitude = 0.3F};
    for (size_t index = 0; index < COUNT_OF(points.around); index++) {
        points.around[index] = draw_floats(self, count, 1);
    }
    const float *const values = points.around[0];
    table->effect.distances(values, 1, count, draw_floats(self, count, 1));
    table->effect.widen_bounds(values, count, draw_floats(self, 2, 1));
    table->effect.plasma_corners(values, 0.7F, 0.1F, points.noise, 3, count,
                                 draw_floats(self, count, 1));
    table->effect.plasma_centres(&points, count, draw_floats(self, count, 1));
    table->effect.plasma_between(&points, count, draw_floats(self, 2 * count, 1));
}

/* Random bits cover every exponent, and NaN. */
static void check_store(const kernels *table, trial *self) {
    const size_t count = (size_t)trial_size(self, 300);
    const float *const any = trial_bytes(self, count * 4, 4);
    const float *const levels = draw_floats(self, count, trial_size(self, 100000));
    for (stoker_dtype dtype = STOKER_UINT8; dtype <= STOKER_BFLOAT16; dtype++) {
        const size_t size = dtype_size(dtype);
        table->floats.store(any, count, dtype, trial_bytes(self, count * size, size));
        table->floats.store(levels, count, dtype, trial_bytes(self, count * size, size));
    }
}

static void check_load(const kernels *table, trial *self) {
    const size_t count = (size_t)trial_size(self, 300);
    const uint8_t *const from = trial_bytes(self, count * 2, 2);
    float *const levels = draw_floats(self, count, 1);
    const float *const means = draw_floats(self, count, 1);
    const float *const deviations = draw_floats(self, count, 1);
    table->floats.load(from, STOKER_UINT8, count, draw_floats(self, count, 1));
    table->floats.load(from, STOKER_UINT16, count, draw_floats(self, count, 1));
    table->floats.load_bytes(from, count, 0.3F, 1e-4F, levels);
    table->floats.normalize(levels, means, deviations, count, draw_floats(self, count, 1));
}

static void check_split(const kernels *table, trial *self) {
    stoker_shape shape = {.height = trial_size(self, 5)};
    shape.width = trial_size(self, 200);
    shape.channels = trial_channels(self);
    shape.dtype = (stoker_dtype)trial_between(self, STOKER_UINT8, STOKER_FLOAT32);
    const size_t size = dtype_size(shape.dtype);
    const stoker_image from = image_dense(trial_bytes(self, shape_bytes(shape), size), shape);
    shape.channels = 1;
    const stoker_image plane = image_dense(trial_bytes(self, shape_bytes(from.shape), size), shape);
    table->floats.split(&from, &plane, shape_bytes(shape));
}

typedef enum timed_kernel {
    UNIFORM,
    NORMAL,
    ADD_BYTES,
    ADD_FLOATS,
    SHADE,
    PLASMA,
    LOAD,
    NORMALIZE,
    STORE,
    SPLIT,
} timed_kernel;

static void run_row(const kernels *table, timed_kernel kernel, stoker_dtype dtype,
                    const float *from, void *to) {
    const noise_scale scale = {0, 1, true};
    const shading how = {from, 0.5F, 0, 0.5F, 0};
    const plasma_points points = {{from, from + 1, from + 2, from + 3}, from, 1};
    const stoker_image pixels = image_dense(from, (stoker_shape){1, SIDE, 3, dtype});
    const stoker_image plane = image_dense(to, (stoker_shape){1, SIDE, 1, dtype});
    switch (kernel) {
    case UNIFORM:
        table->effect.uniform(1, 0, ROW_ITEMS, to);
        break;
    case NORMAL:
        table->effect.normal(1, 0, ROW_ITEMS, to);
        break;
    case ADD_BYTES:
        table->effect.add_noise_bytes(pixels.pixels, from, scale, ROW_ITEMS, to);
        break;
    case ADD_FLOATS:
        table->effect.add_noise_floats(from, from, scale, ROW_ITEMS, to);
        break;
    case SHADE:
        table->effect.shade(&how, pixels.pixels, SIDE, 3, to);
        break;
    case PLASMA:
        table->effect.plasma_between(&points, SIDE / 2, to);
        break;
    case LOAD:
        table->floats.load_bytes(pixels.pixels, ROW_ITEMS, 1, 1, to);
        break;
    case NORMALIZE:
        table->floats.normalize(from, from, from, ROW_ITEMS, to);
        break;
    case STORE:
        table->floats.store(from, ROW_ITEMS, dtype, to);
        break;
    case SPLIT:
        table->floats.split(&pixels, &plane, shape_bytes(plane.shape));
        break;
    }
}

/* One row stands for each of an image's, as strips stay in the cache. */
static void time_rows(const kernels *table, trial *self, timer *clock, const int32_t *arguments) {
    const float *const from = draw_floats(self, ROW_ITEMS, 1);
    float *const to = draw_floats(self, ROW_ITEMS, 1);
    while (timer_next(clock)) {
        for (int row = 0; row < SIDE; row++) {
            run_row(table, (timed_kernel)arguments[0], (stoker_dtype)arguments[1], from, to);
        }
    }
}

static const kernel_check checks[] = {
    {"effect_noise", check_noise}, {"effect_add_noise", check_add_noise},
    {"effect_shade", check_shade}, {"effect_patterns", check_patterns},
    {"floats_store", check_store}, {"floats_load", check_load},
    {"floats_split", check_split},
};

static const kernel_timing timings[] = {
    {"effect_uniform 224x224 RGB", time_rows, {UNIFORM}},
    {"effect_normal 224x224 RGB", time_rows, {NORMAL}},
    {"effect_add_noise 224x224 RGB uint8", time_rows, {ADD_BYTES}},
    {"effect_add_noise 224x224 RGB float32", time_rows, {ADD_FLOATS}},
    {"effect_shade 224x224 RGB", time_rows, {SHADE}},
    {"effect_plasma_between 224x224", time_rows, {PLASMA}},
    {"floats_load_bytes 224x224 RGB", time_rows, {LOAD}},
    {"floats_normalize 224x224 RGB", time_rows, {NORMALIZE}},
    {"floats_store 224x224 RGB uint8", time_rows, {STORE, STOKER_UINT8}},
    {"floats_store 224x224 RGB float16", time_rows, {STORE, STOKER_FLOAT16}},
    {"floats_store 224x224 RGB bfloat16", time_rows, {STORE, STOKER_BFLOAT16}},
    {"floats_split 224x224 RGB float16", time_rows, {SPLIT, STOKER_FLOAT16}},
    {"floats_split 224x224 RGB float32", time_rows, {SPLIT, STOKER_FLOAT32}},
};

const kernel_family effect_family = {checks, COUNT_OF(checks), timings, COUNT_OF(timings)};
