#include "harness.h"

enum { MOST_LINES = 40, MOST_ITEMS = 700, PHOTO_SIDE = 224, PHOTO_ITEMS = 3 * PHOTO_SIDE };

/* Levels may leave different bytes after `count`, so a check keeps only those before it. */
static void keep(trial *self, const void *made, size_t bytes) {
    memcpy(trial_bytes(self, bytes, 1), made, bytes);
}

static size_t any_count(trial *self) {
    return (size_t)trial_size(self, MOST_ITEMS);
}

static void *line_of(trial *self, size_t count, size_t size) {
    return trial_scratch(self, ROUND_UP(count, ROW_ROUNDING) * size, size);
}

/* Random items from 0 to `most`, with many at either end. */
static int16_t *words_up_to(trial *self, size_t count, int32_t most) {
    int16_t *const line = line_of(self, count, sizeof *line);
    for (size_t item = 0; item < ROUND_UP(count, ROW_ROUNDING); item++) {
        const int32_t wider = (uint16_t)line[item] % (2 * most) - most / 2;
        line[item] = (int16_t)CLAMP(wider, 0, most);
    }
    return line;
}

static void overlapping_lines(trial *self, size_t count, int32_t most, const void **lines) {
    const int16_t *const items = words_up_to(self, count + ROW_ROUNDING, most);
    for (size_t line = 0; line < MOST_LINES; line++) {
        lines[line] = items + trial_between(self, 0, ROW_ROUNDING);
    }
}

static void check_widen(const kernels *table, trial *self) {
    const size_t count = any_count(self);
    const uint8_t *const from = trial_bytes(self, count, 1);
    const int32_t shift = trial_between(self, 0, FINE_BITS);
    table->stencil.widen(from, count, shift, trial_bytes(self, 2 * count, 2));
}

static void check_fold(const kernels *table, trial *self) {
    const size_t count = any_count(self);
    const int32_t radius = trial_size(self, MOST_LINES / 2) - 1;
    const void *lines[MOST_LINES];
    overlapping_lines(self, count, UINT8_MAX << FINE_BITS, lines);
    const int16_t *const weights = words_up_to(self, MOST_LINES, INT16_MAX / (radius + 1));
    int16_t *const fine = line_of(self, count, sizeof *fine);
    uint8_t *const levels = line_of(self, count, 1);
    table->stencil.fold(lines, weights, radius, count, fine);
    table->stencil.fold_to_levels(lines, weights, radius, count, levels);
    keep(self, fine, count * sizeof *fine);
    keep(self, levels, count);
}

static void check_fold_floats(const kernels *table, trial *self) {
    const size_t count = any_count(self);
    const int32_t radius = trial_size(self, MOST_LINES / 2) - 1;
    float *const items = line_of(self, count + ROW_ROUNDING, sizeof *items);
    for (size_t item = 0; item < count + MOST_LINES; item++) {
        items[item] = (float)random_uniform(&self->random, -1, 1);
    }
    const void *lines[MOST_LINES];
    for (size_t line = 0; line < MOST_LINES; line++) {
        lines[line] = items + line;
    }
    float *const to = line_of(self, count, sizeof *to);
    table->stencil.fold_floats(lines, items, radius, count, to);
    keep(self, to, count * sizeof *to);
}

static void check_box(const kernels *table, trial *self) {
    const size_t width = (size_t)trial_size(self, 200);
    const size_t channels = (size_t)trial_channels(self);
    const int32_t side = 1 + 2 * trial_size(self, 63);
    const size_t count = (width + (size_t)side - 1) * channels;
    uint16_t *const sums = (uint16_t *)words_up_to(self, count + 3, side * UINT8_MAX);
    uint32_t *const totals = trial_scratch(self, (count + 3 + channels) * sizeof *totals, 4);
    table->stencil.box_means(sums, channels, side, width, totals,
                             trial_bytes(self, width * channels, 1));
    const uint8_t *const entering = trial_bytes(self, count, 1);
    const uint8_t *const leaving = trial_bytes(self, count, 1);
    table->stencil.slide(entering, leaving, count, trial_bytes(self, 2 * count, 2));
}

static void check_convolve(const kernels *table, trial *self) {
    const size_t count = any_count(self);
    const void *taps[MOST_LINES];
    overlapping_lines(self, count, UINT8_MAX, taps);
    weight_group groups[6];
    for (size_t group = 0; group < COUNT_OF(groups); group++) {
        static const int32_t counts[][6] = {{0, 2, 4, 5, 8, 9}, {0, 0, 1, 1, 1, 3}};
        groups[group].count = counts[group % 2][trial_between(self, 0, 5)];
        groups[group].weight = (float)trial_between(self, -INT16_MAX / 2, INT16_MAX);
    }
    weight_groups weights = {.groups = groups};
    weights.count = 2 * trial_between(self, 0, COUNT_OF(groups) / 2);
    weights.shift = trial_between(self, 10, 22);
    uint8_t *const to = line_of(self, count, 1);
    table->stencil.convolve(taps, &weights, count, to);
    keep(self, to, count);
}

static void check_blend(const kernels *table, trial *self) {
    const size_t count = any_count(self);
    const int16_t *const own = words_up_to(self, count, UINT8_MAX);
    const int32_t most = 10 * trial_size(self, 256);
    const float factor = (float)trial_between(self, -most, most) / 10;
    uint8_t *const filtered = line_of(self, count, 1);
    table->stencil.blend(own, factor, trial_between(self, 0, 1), count, filtered);
    keep(self, filtered, count);
}

static void check_edges(const kernels *table, trial *self) {
    const size_t count = any_count(self);
    const int32_t white = UINT8_MAX << FINE_BITS;
    const int16_t *const own = words_up_to(self, count, white);
    const int16_t *const blurred = words_up_to(self, count, white);
    const int16_t *const soft_marks = words_up_to(self, count, EDGE_MARK);
    const int16_t fraction = (int16_t)trial_between(self, 0, INT16_MAX);
    const int16_t threshold = (int16_t)(trial_size(self, white) - 2);
    int16_t *const changes = line_of(self, count, sizeof *changes);
    int16_t *const marks = line_of(self, count, sizeof *marks);
    uint8_t *const to = line_of(self, count, 1);
    table->stencil.find_edges(own, blurred, fraction, threshold, count, changes, marks);
    table->stencil.raise_edges(own, changes, soft_marks, count, to);
    keep(self, changes, count * sizeof *changes);
    keep(self, marks, count * sizeof *marks);
    keep(self, to, count);
}

static void check_median_network(const kernels *table, trial *self) {
    const size_t count = any_count(self);
    const size_t channels = (size_t)trial_channels(self);
    const int32_t size = 1 + 2 * trial_between(self, 1, LARGEST_MEDIAN_NETWORK / 2);
    const size_t rounded = ROUND_UP(count, ROW_ROUNDING);
    const void *sorted[LARGEST_MEDIAN_NETWORK + 1];
    for (int32_t row = 0; row <= size; row++) {
        const uint8_t *const from = trial_bytes(self, rounded + (size_t)(size - 1) * channels, 1);
        uint8_t *const line = trial_bytes(self, rounded * (size_t)size, 1);
        table->stencil.sort_across(from, channels, size, count, line);
        sorted[row] = line;
    }
    uint8_t *const upper = trial_bytes(self, rounded, 1);
    table->stencil.select_down(sorted, size, count, upper, trial_bytes(self, rounded, 1));
}

static void check_median_ranks(const kernels *table, trial *self) {
    const size_t width = (size_t)trial_size(self, 30);
    const size_t channels = (size_t)trial_between(self, 1, 4);
    const size_t size = 1 + 2 * (size_t)trial_size(self, 5);
    const size_t count = (width + size - 1) * channels;
    const uint8_t *const rows = trial_bytes(self, (size + 1) * count, 1);
    uint8_t *const columns = trial_bytes(self, count * RANK_LEVELS, 1);
    memset(columns, 0, count * RANK_LEVELS);
    for (size_t row = 0; row <= size; row++) {
        table->stencil.rank_columns(rows + row * count, row == size ? rows : NULL, count, columns);
    }
    table->stencil.rank_windows(columns, channels, (int32_t)size, width,
                                trial_bytes(self, (width - 1) * channels + 1, 1));
}

static void check_ycbcr(const kernels *table, trial *self) {
    const size_t count = any_count(self);
    const uint8_t *rgb[3];
    uint8_t *ycbcr[3];
    for (size_t plane = 0; plane < 3; plane++) {
        rgb[plane] = line_of(self, count, 1);
        ycbcr[plane] = line_of(self, count, 1);
    }
    table->stencil.rgb_to_ycbcr(rgb, count, ycbcr);
    for (size_t plane = 0; plane < 3; plane++) {
        keep(self, ycbcr[plane], count);
    }
}

static void check_downsample(const kernels *table, trial *self) {
    const size_t count = any_count(self);
    const uint8_t *const upper = line_of(self, count, 2);
    const uint8_t *const lower = line_of(self, count, 2);
    uint8_t *const to = line_of(self, count, 1);
    table->stencil.downsample(upper, lower, count, to);
    keep(self, to, count);
}

static divisors any_divisors(trial *self) {
    divisors steps;
    for (size_t place = 0; place < BLOCK_SLOTS; place++) {
        steps.halves[place] = (int16_t)trial_size(self, 1020);
        steps.reciprocals[place] = (int16_t)trial_between(self, 1 << 14, INT16_MAX);
        steps.scales[place] = (int16_t)(1 << trial_between(self, 5, 13));
    }
    return steps;
}

static void check_fdct(const kernels *table, trial *self) {
    const size_t count = 8 * (size_t)trial_size(self, 40);
    const stoker_shape shape = {8, (int32_t)ROUND_UP(count, ROW_ROUNDING), 1, STOKER_UINT8};
    const stoker_image rows = trial_image(self, shape);
    const divisors steps = any_divisors(self);
    int16_t *const blocks = line_of(self, 8 * (size_t)shape.width, sizeof *blocks);
    table->stencil.fdct(rows.pixels, rows.stride, count, &steps, blocks);
    keep(self, blocks, 8 * count * sizeof *blocks);
}

typedef enum timed { WIDEN, FOLD, CONVOLVE, BOX, BLEND, EDGES, NETWORK, RANKS, YCBCR, FDCT } timed;

typedef struct timed_lines {
    const void *from[MOST_LINES];
    void *to[3];
    divisors steps;
} timed_lines;

static void run_row(const stencil_kernels *table, const timed_lines *lines, timed kind,
                    int32_t size) {
    const void *const *const from = lines->from;
    void *const *const to = lines->to;
    const weight_group groups[] = {{size - 1, -1000}, {1, 9000}};
    switch (kind) {
    case WIDEN:
        table->widen(from[0], PHOTO_ITEMS, FINE_BITS, to[0]);
        break;
    case FOLD:
        table->fold(from, from[0], size / 2, PHOTO_ITEMS, to[0]);
        table->fold_to_levels(from, from[0], size / 2, PHOTO_ITEMS, to[0]);
        break;
    case CONVOLVE:
        table->convolve(from, &(weight_groups){groups, 2, 10}, PHOTO_ITEMS, to[0]);
        break;
    case BOX:
        table->slide(from[0], from[1], PHOTO_ITEMS, to[0]);
        table->box_means(from[2], 3, size, PHOTO_SIDE, to[1], to[2]);
        break;
    case BLEND:
        table->blend(from[0], 0.7F, false, PHOTO_ITEMS, to[0]);
        break;
    case EDGES:
        table->find_edges(from[0], from[1], 9000, 100, PHOTO_ITEMS, to[0], to[1]);
        table->raise_edges(from[0], to[0], to[1], PHOTO_ITEMS, to[2]);
        break;
    case NETWORK:
        table->sort_across(from[0], 3, size, PHOTO_ITEMS, to[0]);
        table->select_down(from, size, PHOTO_ITEMS / 2, to[1], to[2]);
        break;
    case RANKS:
        table->rank_columns(from[0], from[1], PHOTO_ITEMS, to[0]);
        table->rank_windows(to[0], 1, size, PHOTO_ITEMS, to[1]);
        break;
    case YCBCR:
        table->rgb_to_ycbcr((const uint8_t *[]){from[0], from[1], from[2]}, PHOTO_SIDE,
                            (uint8_t *[]){to[0], to[1], to[2]});
        table->downsample(to[1], to[2], PHOTO_SIDE / 2, to[0]);
        break;
    case FDCT:
        table->fdct(from[0], PHOTO_SIDE, 32, &lines->steps, to[0]);
        break;
    }
}

static void time_rows(const kernels *table, trial *self, timer *clock, const int32_t *arguments) {
    timed_lines lines = {.steps = any_divisors(self)};
    overlapping_lines(self, (size_t)PHOTO_ITEMS * LARGEST_MEDIAN_NETWORK, UINT8_MAX, lines.from);
    for (size_t line = 0; line < COUNT_OF(lines.to); line++) {
        lines.to[line] = line_of(self, (size_t)(PHOTO_ITEMS + MOST_LINES) * RANK_LEVELS, 1);
    }
    while (timer_next(clock)) {
        for (int32_t row = 0; row < PHOTO_SIDE; row++) {
            run_row(&table->stencil, &lines, (timed)arguments[0], arguments[1]);
        }
    }
}

static const kernel_check checks[] = {
    {"stencil_widen", check_widen},
    {"stencil_fold", check_fold},
    {"stencil_fold_floats", check_fold_floats},
    {"stencil_box", check_box},
    {"stencil_convolve", check_convolve},
    {"stencil_blend", check_blend},
    {"stencil_edges", check_edges},
    {"stencil_median_network", check_median_network},
    {"stencil_median_ranks", check_median_ranks},
    {"stencil_ycbcr", check_ycbcr},
    {"stencil_downsample", check_downsample},
    {"stencil_fdct", check_fdct},
};

static const kernel_timing timings[] = {
    {"stencil widen 224x224x3", time_rows, {WIDEN}},
    {"stencil fold 224x224x3, 5x5", time_rows, {FOLD, 5}},
    {"stencil fold 224x224x3, 15x15", time_rows, {FOLD, 15}},
    {"stencil convolve 224x224x3, 9 taps", time_rows, {CONVOLVE, 9}},
    {"stencil box 224x224x3, 31x31", time_rows, {BOX, 31}},
    {"stencil blend 224x224x3", time_rows, {BLEND}},
    {"stencil edges 224x224x3", time_rows, {EDGES}},
    {"stencil median 224x224x3, 3x3", time_rows, {NETWORK, 3}},
    {"stencil median 224x224x3, 5x5", time_rows, {NETWORK, 5}},
    {"stencil median 224x224x3, 7x7", time_rows, {NETWORK, 7}},
    {"stencil median 224x224x3, 15x15", time_rows, {RANKS, 15}},
    {"stencil YCbCr at 4:2:0 224x224", time_rows, {YCBCR}},
    {"stencil forward DCT of 896 blocks", time_rows, {FDCT}},
};

const kernel_family stencil_family = {checks, COUNT_OF(checks), timings, COUNT_OF(timings)};
