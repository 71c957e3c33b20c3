#include "harness.h"

#include <math.h>

enum { ONE = 1 << FILTER_BITS, WEIGHT_LIMIT = ONE / 100 * 188, STRIP_ROWS = 16 };

/* Windows as a resize lays them out, each `reach` inputs to either side of its output. */
static filter_axis make_windows(trial *self, int32_t inputs, int32_t count, double reach,
                                bool ragged) {
    int32_t *const first = trial_bytes(self, (size_t)count * sizeof *first, sizeof *first);
    int32_t *const length = trial_bytes(self, (size_t)count * sizeof *length, sizeof *length);
    int32_t longest = 1;
    for (int32_t output = 0; output < count; output++) {
        const double center = (output + 0.5) * inputs / count;
        first[output] = CLAMP((int32_t)(center - reach + 0.5), 0, inputs - 1);
        const int32_t end = CLAMP((int32_t)(center + reach + 0.5), first[output] + 1, inputs);
        length[output] = ragged ? trial_between(self, 1, end - first[output]) : end - first[output];
        longest = MAX(longest, length[output]);
    }
    filter_axis axis = {.count = count,
                        .taps = ROUND_UP(longest, FILTER_TAP_GROUP),
                        .first = first,
                        .length = length};
    axis.prepared = trial_scratch(self, filter_prepared_bytes(&axis), CACHE_LINE);
    return axis;
}

/* The sums stay near one, since a result that clamps hides an error in the low bits. */
static void draw_window(trial *self, int32_t *weights, int32_t length) {
    const int32_t kind = trial_between(self, 0, 7);
    if (kind == 0) {
        weights[trial_between(self, 0, length - 1)] = -trial_between(self, 0, WEIGHT_LIMIT);
        weights[trial_between(self, 0, length - 1)] = trial_between(self, ONE, WEIGHT_LIMIT);
        return;
    }
    const int32_t most = WEIGHT_LIMIT / length;
    for (int32_t tap = 0; tap < length; tap++) {
        weights[tap] = trial_between(self, kind < 4 ? -most / 3 : 0, most);
    }
}

/* Moves a weight so that one sum falls just on or just short of a step between levels. Random
 * sums come that near once in a million, so they would not show a lost low bit. */
static void aim_at_a_step(trial *self, int32_t *weights, int32_t length, const uint8_t *levels,
                          ptrdiff_t step) {
    const int32_t tap = trial_between(self, 0, length - 1);
    const int32_t just_short = trial_between(self, 0, 1);
    int32_t sum = FILTER_HALF;
    for (int32_t index = 0; index < length; index++) {
        sum += levels[index * step] * weights[index];
    }
    /* A darker level would need a move that could take the weights past their limit. */
    if (levels[tap * step] >= 64) {
        weights[tap] -= (sum & (ONE - 1)) / levels[tap * step] + just_short;
    }
}

static void draw_weights(trial *self, filter_axis *axis, const stoker_image *from, bool across) {
    const size_t bytes = (size_t)axis->count * (size_t)axis->taps * sizeof(int32_t);
    int32_t *const weights = memset(trial_bytes(self, bytes, sizeof *weights), 0, bytes);
    const ptrdiff_t step = across ? from->shape.channels : from->stride;
    for (int32_t output = 0; output < axis->count; output++) {
        int32_t *const window = weights + (ptrdiff_t)output * axis->taps;
        const ptrdiff_t aside =
            across ? trial_between(self, 0, from->shape.height - 1) * from->stride
                   : trial_between(self, 0, (int32_t)shape_row_bytes(from->shape) - 1);
        draw_window(self, window, axis->length[output]);
        aim_at_a_step(self, window, axis->length[output],
                      from->pixels + aside + axis->first[output] * step, step);
    }
    axis->weights = weights;
}

static filter_axis draw_axis(trial *self, const stoker_image *from, bool across) {
    const int32_t inputs = across ? from->shape.width : from->shape.height;
    const int32_t count = trial_size(self, across ? 150 : 30);
    const double stretch = MAX((double)inputs / count, 1);
    const double reach = trial_between(self, 0, 6) * 0.5 * stretch;
    filter_axis axis = make_windows(self, inputs, count, reach, trial_between(self, 0, 3) == 0);
    draw_weights(self, &axis, from, across);
    return axis;
}

static void check_horizontal(const kernels *table, trial *self) {
    stoker_shape shape = {.height = trial_size(self, 20)};
    shape.channels = trial_channels(self);
    shape.width = trial_between(self, 0, 1) ? trial_size(self, 900) : trial_between(self, 1, 200);
    const stoker_image from = trial_image(self, shape);
    const filter_axis axis = draw_axis(self, &from, true);
    const stoker_image to = trial_image(self, shape_resized(shape, axis.count, shape.height));
    table->filter_prepare(&axis);
    table->filter_horizontal(&axis, &from, &to);
}

static void check_vertical(const kernels *table, trial *self) {
    stoker_shape shape = {.height = trial_size(self, 120)};
    shape.channels = trial_channels(self);
    shape.width = trial_between(self, 1, 1 + 300 / shape.channels);
    const stoker_image from = trial_image(self, shape);
    const filter_axis axis = draw_axis(self, &from, false);
    const stoker_image to = trial_image(self, shape_resized(shape, shape.width, axis.count));
    table->filter_prepare(&axis);
    table->filter_vertical(&axis, &from, &to);
}

/* The arguments of a timing. Every output is 224 pixels a side. */
enum { INPUTS, ROWS, CHANNELS, SUPPORT, SIDE = 224 };

static filter_axis timed_axis(trial *self, const int32_t *arguments, const stoker_image *from,
                              bool across) {
    const double reach = arguments[SUPPORT] * fmax((double)arguments[INPUTS] / SIDE, 1);
    filter_axis axis = make_windows(self, arguments[INPUTS], SIDE, reach, false);
    draw_weights(self, &axis, from, across);
    return axis;
}

/* One strip stands for all, as a decoder's stays in the cache. */
static void time_horizontal(const kernels *table, trial *self, timer *clock,
                            const int32_t *arguments) {
    const stoker_shape strip = {STRIP_ROWS, arguments[INPUTS], arguments[CHANNELS], STOKER_UINT8};
    const stoker_image from = trial_dense_image(self, strip);
    const stoker_image to = trial_dense_image(self, shape_resized(strip, SIDE, arguments[ROWS]));
    const filter_axis axis = timed_axis(self, arguments, &from, true);
    while (timer_next(clock)) {
        table->filter_prepare(&axis);
        for (int32_t top = 0; top + STRIP_ROWS <= arguments[ROWS]; top += STRIP_ROWS) {
            const stoker_image rows = image_rows(&to, top, STRIP_ROWS);
            table->filter_horizontal(&axis, &from, &rows);
        }
    }
}

static void time_vertical(const kernels *table, trial *self, timer *clock,
                          const int32_t *arguments) {
    const stoker_shape shape = {arguments[INPUTS], SIDE, arguments[CHANNELS], STOKER_UINT8};
    const stoker_image from = trial_dense_image(self, shape);
    const stoker_image to = trial_dense_image(self, shape_resized(shape, SIDE, SIDE));
    const filter_axis axis = timed_axis(self, arguments, &from, false);
    while (timer_next(clock)) {
        table->filter_prepare(&axis);
        table->filter_vertical(&axis, &from, &to);
    }
}

static const kernel_check checks[] = {
    {"filter_horizontal", check_horizontal},
    {"filter_vertical", check_vertical},
};

static const kernel_timing timings[] = {
    {"filter_horizontal 160x160 RGB", time_horizontal, {160, 160, 3, 1}},
    {"filter_horizontal 320x288 RGB", time_horizontal, {320, 288, 3, 1}},
    {"filter_horizontal 320x288 grey", time_horizontal, {320, 288, 1, 1}},
    {"filter_horizontal 320x288 RGBA", time_horizontal, {320, 288, 4, 1}},
    {"filter_horizontal 320x288 RGB bicubic", time_horizontal, {320, 288, 3, 2}},
    {"filter_horizontal 500x368 RGB", time_horizontal, {500, 368, 3, 1}},
    {"filter_horizontal 4000x3008 RGB", time_horizontal, {4000, 3008, 3, 1}},
    {"filter_horizontal 4000x3008 grey", time_horizontal, {4000, 3008, 1, 1}},
    {"filter_vertical 160 rows RGB", time_vertical, {160, 0, 3, 1}},
    {"filter_vertical 288 rows RGB", time_vertical, {288, 0, 3, 1}},
    {"filter_vertical 288 rows RGB bicubic", time_vertical, {288, 0, 3, 2}},
    {"filter_vertical 3008 rows RGB", time_vertical, {3008, 0, 3, 1}},
};

const kernel_family filter_family = {checks, COUNT_OF(checks), timings, COUNT_OF(timings)};
