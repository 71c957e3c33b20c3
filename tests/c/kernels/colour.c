#include "harness.h"

enum { MOST_PIXELS = 700, ENTRIES = 256 };

static stoker_image draw_image(trial *self, int32_t channels) {
    stoker_shape shape = {.height = trial_size(self, 9), .channels = channels};
    shape.width = trial_size(self, 300);
    return trial_image(self, shape);
}

static colour_planes planes_of(trial *self, size_t count, size_t alignment) {
    colour_planes planes = {.count = count};
    for (int plane = 0; plane < 3; plane++) {
        planes.levels[plane] = trial_bytes(self, count, alignment);
    }
    return planes;
}

static colour_planes draw_unpadded_planes(trial *self) {
    return planes_of(self, (size_t)trial_size(self, MOST_PIXELS), 1);
}

/* With few levels, so that channels tie, as often as with all. */
static colour_planes draw_planes(trial *self) {
    const size_t count = (size_t)trial_size(self, MOST_PIXELS);
    colour_planes planes = planes_of(self, planes_room(count), 1);
    planes.count = count;
    const bool few = trial_between(self, 0, 1);
    for (size_t item = 0; few && item < 3 * planes.count; item++) {
        uint8_t *const level = &planes.levels[item % 3][item / 3];
        *level = (uint8_t)(*level % 6 * 51);
    }
    return planes;
}

static float draw_share(trial *self) {
    return (float)random_uniform(&self->random, 0, 1);
}

static hue_turn draw_turn(trial *self) {
    return trial_between(self, 0, 1) ? TURN_PILLOW : TURN_OPENCV;
}

static const lab_tables *draw_lab_tables(trial *self) {
    lab_tables *const tables = trial_bytes(self, sizeof *tables, _Alignof(lab_tables));
    for (size_t level = 0; level < COUNT_OF(tables->linear); level++) {
        tables->linear[level] = (int16_t)trial_between(self, 0, LAB_LINEAR_WHITE);
    }
    return tables;
}

static tile_row draw_tile_row(trial *self, size_t count) {
    enum { GAPS = 9 };
    int32_t *const starts = trial_bytes(self, count * sizeof *starts, sizeof *starts);
    float *const across = trial_bytes(self, count * sizeof *across, sizeof *across);
    for (size_t pixel = 0; pixel < count; pixel++) {
        starts[pixel] = (int32_t)(pixel * GAPS / count) * ENTRIES;
        across[pixel] = draw_share(self);
    }
    const uint32_t *const corners = trial_bytes(self, sizeof *corners * GAPS * ENTRIES, 4);
    return (tile_row){corners, starts, across, draw_share(self), count};
}

static const uint8_t *draw_maps(trial *self, int32_t channels, bool alike, bool bitwise) {
    uint8_t *const maps = trial_bytes(self, (size_t)channels * ENTRIES, 1);
    for (size_t entry = (size_t)channels * ENTRIES; bitwise && entry-- > 0;) {
        const uint8_t *const map = maps + entry / ENTRIES * ENTRIES;
        maps[entry] = (uint8_t)((entry & map[1]) ^ map[0]);
    }
    for (size_t channel = 1; alike && channel < (size_t)channels; channel++) {
        memcpy(maps + channel * ENTRIES, maps, ENTRIES);
    }
    return maps;
}

static void check_map_levels(const kernels *table, trial *self) {
    const stoker_image from = draw_image(self, trial_channels(self));
    const stoker_image to = trial_image(self, from.shape);
    const bool alike = trial_between(self, 0, 1);
    const bool bitwise = trial_between(self, 0, 2) == 0;
    table->colour.map_levels(draw_maps(self, from.shape.channels, alike, bitwise), &from, &to);
}

static void check_pick_channels(const kernels *table, trial *self) {
    const stoker_image from = draw_image(self, 3);
    const stoker_image to = trial_image(self, from.shape);
    int32_t picks[3];
    for (int channel = 0; channel < 3; channel++) {
        picks[channel] = trial_between(self, 0, 2);
    }
    table->colour.pick_channels(picks, &from, &to);
}

static void check_sum_levels(const kernels *table, trial *self) {
    const size_t count = (size_t)trial_size(self, 3000);
    uint64_t *const sum = trial_bytes(self, sizeof *sum, sizeof *sum);
    *sum = table->colour.sum_levels(trial_bytes(self, count, 1), count);
}

static void check_column_extremes(const kernels *table, trial *self) {
    const stoker_image image = draw_image(self, trial_channels(self));
    const colour_planes results = planes_of(self, shape_row_bytes(image.shape), 1);
    table->colour.column_extremes(&image, results.levels[0], results.levels[1]);
}

static void check_merge_planes(const kernels *table, trial *self) {
    const colour_planes planes = draw_unpadded_planes(self);
    table->colour.merge_planes(&planes, trial_bytes(self, 3 * planes.count, 1));
}

static void check_luma(const kernels *table, trial *self) {
    const colour_planes planes = draw_planes(self);
    table->colour.luma(&planes, trial_bytes(self, planes_room(planes.count), 1));
}

static void check_blend(const kernels *table, trial *self) {
    const colour_planes planes = draw_planes(self);
    const float most = (float)trial_size(self, MOST_BLEND_FACTOR);
    const float factor = most * (2 * draw_share(self) - 1);
    table->colour.blend(trial_bytes(self, planes_room(planes.count), 1), factor, &planes);
}

static void check_weigh(const kernels *table, trial *self) {
    const colour_planes planes = draw_planes(self);
    level_weights sums[3];
    for (int sum = 0; sum < 3; sum++) {
        sums[sum].offset = trial_between(self, -(1 << 23), 1 << 23);
        sums[sum].shift = trial_between(self, 13, 15);
        for (int plane = 0; plane < 3; plane++) {
            sums[sum].factors[plane] = (int16_t)trial_between(self, INT16_MIN, INT16_MAX);
        }
    }
    const colour_planes to = planes_of(self, planes_room(planes.count), 1);
    table->colour.weigh(&planes, sums, trial_between(self, 1, 3), to.levels);
}

static void check_to_hsv(const kernels *table, trial *self) {
    const colour_planes planes = draw_planes(self);
    table->colour.to_hsv(&planes, draw_turn(self));
}

static void check_from_hsv(const kernels *table, trial *self) {
    const colour_planes planes = draw_planes(self);
    table->colour.from_hsv(&planes, draw_turn(self));
}

static void check_shift_hsv(const kernels *table, trial *self) {
    const colour_planes planes = draw_planes(self);
    hsv_shift shift = {.turn = draw_turn(self)};
    shift.hue = (uint8_t)trial_between(self, 0, (int32_t)shift.turn - 1);
    shift.saturation = (int16_t)trial_between(self, -UINT8_MAX, UINT8_MAX);
    shift.value = (int16_t)trial_between(self, -UINT8_MAX, UINT8_MAX);
    table->colour.shift_hsv(&planes, shift);
}

static void check_bleach(const kernels *table, trial *self) {
    const colour_planes planes = draw_planes(self);
    const int32_t below = trial_between(self, 0, UINT8_MAX);
    table->colour.bleach(&planes, below, 4 * draw_share(self));
}

static void check_to_lab(const kernels *table, trial *self) {
    const colour_planes from = draw_unpadded_planes(self);
    const colour_planes to = planes_of(self, from.count, 1);
    table->colour.to_lab(draw_lab_tables(self), &from, &to);
}

static void check_from_lab(const kernels *table, trial *self) {
    const colour_planes planes = draw_unpadded_planes(self);
    table->colour.from_lab(draw_lab_tables(self), &planes);
}

static void check_map_between_tiles(const kernels *table, trial *self) {
    const tile_row row = draw_tile_row(self, (size_t)trial_size(self, MOST_PIXELS));
    table->colour.map_between_tiles(&row, trial_bytes(self, row.count, 1));
}

/* Planes are timed as they are used: a strip at a time, in the cache. */
enum { SIDE = 224, STRIP_ROWS = 8, STRIP = SIDE * STRIP_ROWS };

static stoker_image timed_image(trial *self, int32_t rows) {
    return trial_dense_image(self, (stoker_shape){rows, SIDE, 3, STOKER_UINT8});
}

static void time_map_levels(const kernels *table, trial *self, timer *clock,
                            const int32_t *arguments) {
    const stoker_image from = timed_image(self, SIDE);
    const stoker_image to = timed_image(self, SIDE);
    const uint8_t *const maps = draw_maps(self, 3, arguments[0], arguments[1]);
    while (timer_next(clock)) {
        table->colour.map_levels(maps, &from, &to);
    }
}

static void time_pick_channels(const kernels *table, trial *self, timer *clock,
                               const int32_t *picks) {
    const stoker_image from = timed_image(self, SIDE);
    const stoker_image to = timed_image(self, SIDE);
    while (timer_next(clock)) {
        table->colour.pick_channels(picks, &from, &to);
    }
}

typedef enum timed {
    SUM,
    EXTREMES,
    MERGE,
    LUMA,
    BLEND,
    WEIGH,
    TO_HSV,
    FROM_HSV,
    SHIFT_HSV,
    BLEACH,
    TO_LAB,
    FROM_LAB,
    TILES
} timed;

typedef struct timed_strip {
    stoker_image image;
    colour_planes planes;
    colour_planes spare;
    const lab_tables *tables;
    tile_row row;
} timed_strip;

static void run_strip(const colour_kernels *kernel, timed chosen, hue_turn turn,
                      const timed_strip *on) {
    uint8_t *const spare = on->spare.levels[0];
    switch (chosen) {
    case SUM:
        kernel->sum_levels(spare, STRIP);
        break;
    case EXTREMES:
        kernel->column_extremes(&on->image, spare, on->spare.levels[1]);
        break;
    case MERGE:
        kernel->merge_planes(&on->planes, on->image.pixels);
        break;
    case LUMA:
        kernel->luma(&on->planes, spare);
        break;
    case BLEND:
        kernel->blend(spare, 0.9F, &on->planes);
        break;
    case WEIGH:
        kernel->weigh(&on->planes, (level_weights[3]){{{4899, 9617, 1868}, 8192, 14}}, 3,
                      on->spare.levels);
        break;
    case TO_HSV:
        kernel->to_hsv(&on->planes, turn);
        break;
    case FROM_HSV:
        kernel->from_hsv(&on->planes, turn);
        break;
    case SHIFT_HSV:
        kernel->shift_hsv(&on->planes, (hsv_shift){turn, 20, 30, -20});
        break;
    case BLEACH:
        kernel->bleach(&on->planes, 110, 2.5F);
        break;
    case TO_LAB:
        kernel->to_lab(on->tables, &on->planes, &on->spare);
        break;
    case FROM_LAB:
        kernel->from_lab(on->tables, &on->planes);
        break;
    case TILES:
        kernel->map_between_tiles(&on->row, spare);
        break;
    }
}

static void time_strips(const kernels *table, trial *self, timer *clock, const int32_t *arguments) {
    const timed_strip on = {timed_image(self, STRIP_ROWS), planes_of(self, STRIP, CACHE_LINE),
                            planes_of(self, STRIP, CACHE_LINE), draw_lab_tables(self),
                            draw_tile_row(self, STRIP)};
    while (timer_next(clock)) {
        for (int32_t top = 0; top < SIDE; top += STRIP_ROWS) {
            run_strip(&table->colour, (timed)arguments[0], (hue_turn)arguments[1], &on);
        }
    }
}

static const kernel_check checks[] = {
    {"colour map_levels", check_map_levels},
    {"colour pick_channels", check_pick_channels},
    {"colour sum_levels", check_sum_levels},
    {"colour column_extremes", check_column_extremes},
    {"colour merge_planes", check_merge_planes},
    {"colour luma", check_luma},
    {"colour blend", check_blend},
    {"colour weigh", check_weigh},
    {"colour to_hsv", check_to_hsv},
    {"colour from_hsv", check_from_hsv},
    {"colour shift_hsv", check_shift_hsv},
    {"colour bleach", check_bleach},
    {"colour to_lab", check_to_lab},
    {"colour from_lab", check_from_lab},
    {"colour map_between_tiles", check_map_between_tiles},
};

static const kernel_timing timings[] = {
    {"colour map_levels 224x224 RGB, one map", time_map_levels, {true}},
    {"colour map_levels 224x224 RGB, three maps", time_map_levels, {false}},
    {"colour map_levels 224x224 RGB, bitwise", time_map_levels, {false, true}},
    {"colour pick_channels 224x224", time_pick_channels, {2, 1, 0}},
    {"colour sum_levels 224x224 grey", time_strips, {SUM}},
    {"colour column_extremes 224x224 RGB", time_strips, {EXTREMES}},
    {"colour merge_planes 224x224", time_strips, {MERGE}},
    {"colour luma 224x224", time_strips, {LUMA}},
    {"colour blend 224x224", time_strips, {BLEND}},
    {"colour weigh 224x224, three sums", time_strips, {WEIGH}},
    {"colour to_hsv 224x224, Pillow's", time_strips, {TO_HSV, TURN_PILLOW}},
    {"colour to_hsv 224x224, OpenCV's", time_strips, {TO_HSV, TURN_OPENCV}},
    {"colour from_hsv 224x224, Pillow's", time_strips, {FROM_HSV, TURN_PILLOW}},
    {"colour from_hsv 224x224, OpenCV's", time_strips, {FROM_HSV, TURN_OPENCV}},
    {"colour shift_hsv 224x224", time_strips, {SHIFT_HSV, TURN_OPENCV}},
    {"colour bleach 224x224", time_strips, {BLEACH}},
    {"colour to_lab 224x224", time_strips, {TO_LAB}},
    {"colour from_lab 224x224", time_strips, {FROM_LAB}},
    {"colour map_between_tiles 224x224", time_strips, {TILES}},
};

const kernel_family colour_family = {checks, COUNT_OF(checks), timings, COUNT_OF(timings)};
