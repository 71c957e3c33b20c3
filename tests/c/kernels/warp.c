#include "harness.h"

static size_t draw_count(trial *self) {
    return (size_t)trial_size(self, 20) * WARP_GROUP;
}

static void *draw_words(trial *self, size_t count) {
    return trial_bytes(self, count * sizeof(int32_t), sizeof(int32_t));
}

static coordinate_row draw_coordinates(trial *self, size_t count) {
    coordinate_row row = {.count = count};
    row.x = draw_words(self, count);
    row.y = draw_words(self, count);
    return row;
}

static float draw_float(trial *self, double most) {
    return (float)random_uniform(&self->random, -most, most);
}

/* Also fills structs whose members are all floats. */
static void *draw_floats(trial *self, size_t bytes, double most) {
    float *const numbers = trial_bytes(self, bytes, sizeof *numbers);
    for (size_t index = 0; index < bytes / sizeof *numbers; index++) {
        numbers[index] = draw_float(self, most);
    }
    return numbers;
}

static warp_range draw_range(trial *self) {
    const int32_t low = trial_between(self, -1, 1) * (WARP_ONE / 2);
    return (warp_range){low, (uint32_t)trial_size(self, 32000) * WARP_ONE};
}

static warp_window draw_window(trial *self) {
    const warp_range x = draw_range(self);
    return (warp_window){x, draw_range(self)};
}

static void check_generators(const kernels *table, trial *self) {
    const size_t count = draw_count(self);
    const int32_t first = trial_size(self, 30000);
    const coordinate_row sums = draw_coordinates(self, count);
    table->warp.offset(sums.x, sums.x[0], count, sums.y);
    const projected_row *const lines = draw_floats(self, sizeof *lines, 3);
    table->warp.project(lines, first, draw_coordinates(self, count));
    const lens_row *const lens = draw_floats(self, sizeof *lens, 0.05);
    table->warp.distort(lens, first, draw_coordinates(self, count));
}

static void check_lattice(const kernels *table, trial *self) {
    const size_t count = draw_count(self);
    const size_t taps = 2 * (size_t)trial_between(self, 2, 4);
    const pin_row *const pin = draw_floats(self, sizeof *pin, 2);
    float *const nodes = draw_floats(self, taps * count * sizeof *nodes, 100);
    table->warp.pull(pin, count, nodes, nodes + count);

    const row_mix mix = {nodes, count, draw_floats(self, taps * sizeof(float), 1), taps};
    const warp_line line = {draw_float(self, 40000), 1};
    table->warp.displace(&mix, line, count, draw_words(self, count));

    node_spread spread = {.taps = taps, .spacing = (size_t)trial_size(self, 30)};
    spread.weights =
        draw_floats(self, taps * ROUND_UP(spread.spacing, SPREAD_GROUP) * sizeof(float), 1);
    table->warp.spread(&spread, nodes, count,
                       draw_words(self, count * spread.spacing + SPREAD_GROUP));
}

static void check_places(const kernels *table, trial *self) {
    const coordinate_row row = draw_coordinates(self, draw_count(self));
    for (size_t index = 0; index < row.count; index++) {
        row.x[index] %= WARP_FARTHEST * WARP_ONE;
    }
    warp_layout layout = {draw_window(self), -WARP_ONE, -WARP_ONE, 3, 0};
    layout.stride = (uint32_t)trial_size(self, 100000) + 3;
    const warp_window inner = draw_window(self);
    table->warp.mark_rim(layout.window, inner, row, trial_bytes(self, row.count, 1));
    table->warp.repeat(inner.x, trial_between(self, 0, 1), row.count, row.x);
    table->warp.clamp(inner.y, row.count, row.y);
    place_row places = {.offsets = draw_words(self, row.count), .count = row.count};
    places.fractions = trial_between(self, 0, 1) ? draw_words(self, row.count) : NULL;
    table->warp.locate(&layout, row, places);
}

static warp_sampler *sampler_of(const kernels *table, int32_t taps) {
    return taps == 1 ? table->warp.nearest : taps == 2 ? table->warp.bilinear : table->warp.bicubic;
}

static void check_samplers(const kernels *table, trial *self) {
    enum { SIDE = 6 };
    const int32_t taps = 1 << trial_between(self, 0, 2);
    const size_t channels = (size_t)trial_channels(self);
    const size_t stride = SIDE * channels;
    uint8_t *const pixels = trial_bytes(self, SIDE * stride + WARP_SLACK, 1);
    const bool harsh = trial_between(self, 0, 1);
    for (size_t byte = 0; harsh && byte < SIDE * stride; byte++) {
        pixels[byte] = pixels[byte] & 1 ? UINT8_MAX : 0;
    }
    const bool rounds = trial_between(self, 0, 1);
    const warp_source from = {pixels, stride, channels, rounds, rounds ? 0.75F : 1};
    const coordinate_row words = draw_coordinates(self, draw_count(self));
    const place_row places = {(uint32_t *)words.x, (uint32_t *)words.y, words.count};
    for (size_t index = 0; index < places.count; index++) {
        const size_t row = (size_t)trial_between(self, 0, SIDE - taps);
        const size_t column = (size_t)trial_between(self, 0, SIDE - taps);
        places.offsets[index] = (uint32_t)(row * stride + column * channels);
    }
    places.fractions[0] = 0;
    places.fractions[1] = UINT32_MAX;
    const size_t bytes = places.count * channels;
    uint8_t *const to = trial_scratch(self, bytes + WARP_SLACK, 1);
    sampler_of(table, taps)(&from, places, to);
    memcpy(trial_bytes(self, bytes, 1), to, bytes);
}

static void check_transpose(const kernels *table, trial *self) {
    stoker_shape shape = {.channels = trial_channels(self)};
    shape.height = trial_between(self, 1, 50);
    shape.width = trial_between(self, 1, 50);
    const stoker_image from = trial_image(self, shape);
    const stoker_image to = trial_image(self, shape_resized(shape, shape.height, shape.width));
    table->warp.transpose(&from, &to);
}

enum { TIMED_SIDE = 224 };

/* The arguments of a timing. */
enum { CHANNELS, TAPS };

static stoker_image timed_image(trial *self, const int32_t *arguments, int32_t spare_rows) {
    return trial_dense_image(self, (stoker_shape){TIMED_SIDE + spare_rows, TIMED_SIDE,
                                                  arguments[CHANNELS], STOKER_UINT8});
}

/* All three stages, for a slanted view. */
static void time_warp(const kernels *table, trial *self, timer *clock, const int32_t *arguments) {
    const stoker_image from = timed_image(self, arguments, 5);
    const stoker_image to = timed_image(self, arguments, 1);
    const uint32_t channels = (uint32_t)arguments[CHANNELS];
    const warp_range all = {0, TIMED_SIDE * WARP_ONE};
    const warp_layout layout = {{all, all}, 0, 0, channels, (uint32_t)from.stride};
    const warp_source source = {from.pixels, (size_t)from.stride, channels, false, 1};
    const coordinate_row row = draw_coordinates(self, TIMED_SIDE);
    const coordinate_row words = draw_coordinates(self, TIMED_SIDE);
    const place_row places = {(uint32_t *)words.x, arguments[TAPS] > 1 ? (uint32_t *)words.y : NULL,
                              TIMED_SIDE};
    while (timer_next(clock)) {
        for (int32_t y = 0; y < TIMED_SIDE; y++) {
            const projected_row lines = {
                {60 - 0.4F * (float)y, 0.9F}, {0.9F * (float)y - 30, 0.4F}, {1, 0.0002F}};
            table->warp.project(&lines, 0, row);
            table->warp.locate(&layout, row, places);
            sampler_of(table, arguments[TAPS])(&source, places, image_row(&to, y));
        }
    }
}

/* The coordinates of a lattice or, without taps, of a lens. */
static void time_bending(const kernels *table, trial *self, timer *clock,
                         const int32_t *arguments) {
    const size_t taps = (size_t)arguments[TAPS];
    const coordinate_row row = draw_coordinates(self, TIMED_SIDE);
    const lens_row *const lens = draw_floats(self, sizeof *lens, 0.05);
    const float *const numbers = draw_floats(self, sizeof(float[MOST_MIXED_ROWS][TIMED_SIDE]), 1);
    const row_mix mix = {numbers, TIMED_SIDE, numbers, taps};
    const warp_range all = {0, TIMED_SIDE * WARP_ONE};
    while (timer_next(clock)) {
        for (int32_t y = 0; y < TIMED_SIDE; y++) {
            if (taps) {
                table->warp.displace(&mix, (warp_line){0, 1}, row.count, row.x);
                table->warp.displace(&mix, (warp_line){0, 0}, row.count, row.y);
            } else {
                table->warp.distort(lens, 0, row);
                table->warp.repeat(all, true, row.count, row.x);
                table->warp.repeat(all, true, row.count, row.y);
            }
        }
    }
}

static void time_transpose(const kernels *table, trial *self, timer *clock,
                           const int32_t *arguments) {
    const stoker_image from = timed_image(self, arguments, 0);
    const stoker_image to = timed_image(self, arguments, 0);
    while (timer_next(clock)) {
        table->warp.transpose(&from, &to);
    }
}

static const kernel_check checks[] = {
    {"warp_generators", check_generators}, {"warp_lattice", check_lattice},
    {"warp_places", check_places},         {"warp_samplers", check_samplers},
    {"warp_transpose", check_transpose},
};

static const kernel_timing timings[] = {
    {"warp 224x224 RGB nearest", time_warp, {3, 1}},
    {"warp 224x224 RGB bilinear", time_warp, {3, 2}},
    {"warp 224x224 RGB bicubic", time_warp, {3, 4}},
    {"warp 224x224 grey bilinear", time_warp, {1, 2}},
    {"warp 224x224 coordinates of a lens, reflected", time_bending, {0, 0}},
    {"warp 224x224 coordinates of a lattice", time_bending, {0, 6}},
    {"warp 224x224 RGB transposed", time_transpose, {3}},
    {"warp 224x224 grey transposed", time_transpose, {1}},
};

const kernel_family warp_family = {checks, COUNT_OF(checks), timings, COUNT_OF(timings)};
