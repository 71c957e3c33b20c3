#include "harness.h"

static stoker_image draw_image(trial *self, int32_t channels) {
    stoker_shape shape = {.height = trial_size(self, 9), .channels = channels};
    shape.width = trial_between(self, 0, 1) ? trial_size(self, 300) : trial_between(self, 1, 140);
    return trial_image(self, shape);
}

static const lookup_table *draw_table(trial *self, size_t item_size) {
    lookup_table *const table = trial_bytes(self, sizeof *table, CACHE_LINE);
    table->item_size = item_size;
    for (size_t channel = 0; channel < LOOKUP_CHANNELS; channel++) {
        for (size_t level = 0; level < 256; level++) {
            table->values[channel][level] >>= 32 - 8 * item_size;
            for (size_t byte = 0; byte < 4; byte++) {
                table->bytes[channel][byte][level] =
                    (uint8_t)(table->values[channel][level] >> (8 * byte));
            }
        }
    }
    return table;
}

static void check_mirror(const kernels *table, trial *self) {
    const stoker_image from = draw_image(self, trial_channels(self));
    const stoker_image to = trial_image(self, from.shape);
    table->mirror(&from, &to);
}

static void check_split_planes(const kernels *table, trial *self) {
    const stoker_image from = draw_image(self, trial_channels(self));
    table->split_planes(&from, trial_bytes(self, shape_bytes(from.shape), 1));
}

static void check_look_up(const kernels *table, trial *self) {
    const size_t item_size = trial_between(self, 0, 1) ? 2 : 4;
    const lookup_table *const values = draw_table(self, item_size);
    const stoker_image from = draw_image(self, trial_between(self, 1, LOOKUP_CHANNELS));
    write_target to = {.start = trial_bytes(self, shape_bytes(from.shape) * item_size, item_size)};
    to.planar = trial_between(self, 0, 1);
    to.streaming = trial_between(self, 0, 1);
    table->look_up(values, &from, to);
}

/* The arguments of a timing. */
enum { SIDE, CHANNELS, ITEM_SIZE, PLANAR, STREAMING };

/* A streamed target is one of so many, which together overflow the cache. */
enum { BATCH = 256 };

static stoker_image timed_image(trial *self, const int32_t *arguments) {
    const stoker_shape shape = {arguments[SIDE], arguments[SIDE], arguments[CHANNELS],
                                STOKER_UINT8};
    return trial_dense_image(self, shape);
}

static void time_mirror(const kernels *table, trial *self, timer *clock, const int32_t *arguments) {
    const stoker_image from = timed_image(self, arguments);
    const stoker_image to = timed_image(self, arguments);
    while (timer_next(clock)) {
        table->mirror(&from, &to);
    }
}

static void time_split_planes(const kernels *table, trial *self, timer *clock,
                              const int32_t *arguments) {
    const stoker_image from = timed_image(self, arguments);
    const stoker_image to = timed_image(self, arguments);
    while (timer_next(clock)) {
        table->split_planes(&from, to.pixels);
    }
}

static void time_look_up(const kernels *table, trial *self, timer *clock,
                         const int32_t *arguments) {
    const lookup_table *const values = draw_table(self, (size_t)arguments[ITEM_SIZE]);
    const stoker_image from = timed_image(self, arguments);
    const size_t bytes = shape_bytes(from.shape) * values->item_size;
    const size_t slots = arguments[STREAMING] ? BATCH : 1;
    uint8_t *const batch = trial_bytes(self, slots * bytes, CACHE_LINE);
    for (size_t slot = 0; timer_next(clock); slot = (slot + 1) % slots) {
        const write_target to = {batch + slot * bytes, arguments[PLANAR], arguments[STREAMING]};
        table->look_up(values, &from, to);
    }
}

static const kernel_check checks[] = {
    {"mirror", check_mirror},
    {"split_planes", check_split_planes},
    {"look_up", check_look_up},
};

static const kernel_timing timings[] = {
    {"mirror 224x224 RGB", time_mirror, {224, 3}},
    {"mirror 224x224 grey", time_mirror, {224, 1}},
    {"mirror 224x224 RGBA", time_mirror, {224, 4}},
    {"split_planes 224x224 RGB", time_split_planes, {224, 3}},
    {"split_planes 224x224 RGBA", time_split_planes, {224, 4}},
    {"look_up 224x224 RGB float32 planar", time_look_up, {224, 3, 4, true, false}},
    {"look_up 224x224 RGB float32 planar, streamed", time_look_up, {224, 3, 4, true, true}},
    {"look_up 299x299 RGB float32 planar, streamed", time_look_up, {299, 3, 4, true, true}},
    {"look_up 224x224 RGB float32 interleaved, streamed", time_look_up, {224, 3, 4, false, true}},
    {"look_up 224x224 RGB float16 planar, streamed", time_look_up, {224, 3, 2, true, true}},
    {"look_up 224x224 RGB float16 interleaved, streamed", time_look_up, {224, 3, 2, false, true}},
};

const kernel_family layout_family = {checks, COUNT_OF(checks), timings, COUNT_OF(timings)};
