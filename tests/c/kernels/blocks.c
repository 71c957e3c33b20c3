#include "harness.h"

#include "../check.h"

/* ---- Unstuffing ---- */

/* Makes one byte in `rarity` 0xff, besides those that chance made so, and stuffs them all. The
 * last byte may be a 0xff that nothing follows. */
static void stuff(trial *self, uint8_t *bytes, size_t size, int32_t rarity) {
    for (size_t place = 0; place < size; place++) {
        if (place > 0 && bytes[place - 1] == 0xff) {
            bytes[place] = 0;
        } else if (rarity && trial_between(self, 1, rarity) == 1) {
            bytes[place] = 0xff;
        }
    }
}

/* Anywhere, or within two bytes of a multiple of 16, where some level's vector ends. */
static size_t draw_place(trial *self, int32_t most) {
    const int32_t place = trial_between(self, 0, most);
    const int32_t at_edge = place / 16 * 16 + trial_between(self, -2, 2);
    return (size_t)(trial_between(self, 0, 1) ? place : CLAMP(at_edge, 0, most));
}

static void check_unstuff(const kernels *table, trial *self) {
    const size_t size = draw_place(self, trial_between(self, 0, 3) ? 700 : 140);
    uint8_t *const from = trial_bytes(self, size, 1);
    stuff(self, from, size, trial_between(self, 0, 1) ? trial_size(self, 100) : 0);
    for (int32_t left = trial_between(self, 0, 2); left > 0 && size >= 2; left--) {
        const size_t place = draw_place(self, (int32_t)size - 2);
        const int32_t followers[] = {0, 0xff, 1 << trial_between(self, 0, 7)};
        from[place] = 0xff;
        from[place + 1] = (uint8_t)followers[trial_between(self, 0, 2)];
    }
    /* A first run finds the output's size, so that a guard page can follow its slack. */
    const size_t written = unstuff_c(from, size, trial_scratch(self, size, 1)).written;
    uint8_t *const to = trial_scratch(self, written + UNSTUFF_SLACK, 1);
    unstuffed *const done = trial_bytes(self, sizeof *done, _Alignof(unstuffed));
    *done = table->unstuff(from, size, to);
    memcpy(trial_bytes(self, written, 1), to, written);
}

/* The streams take turns, as a branch predictor would learn a single one by heart. */
static void time_unstuff(const kernels *table, trial *self, timer *clock,
                         const int32_t *arguments) {
    enum { STREAMS = 32 };
    const size_t size = (size_t)arguments[0];
    uint8_t *const from = trial_bytes(self, STREAMS * size, 1);
    uint8_t *const to = trial_bytes(self, size + UNSTUFF_SLACK, 1);
    stuff(self, from, STREAMS * size, 0);
    for (size_t stream = 0; timer_next(clock); stream = (stream + 1) % STREAMS) {
        table->unstuff(from + stream * size, size, to);
    }
}

/* ---- The inverse DCTs ---- */

enum { FULL_SIDE = 8 };

typedef struct block_row {
    int16_t *blocks;
    int32_t mcus;
    int32_t mcu_blocks;
    int32_t side;
    block_place places[MOST_MCU_BLOCKS];
} block_row;

static const quantizers *draw_quantizers(const kernels *table, trial *self, int32_t most) {
    quantizers *const steps = trial_scratch(self, sizeof *steps, _Alignof(quantizers));
    for (int slot = 0; slot < BLOCK_SLOTS; slot++) {
        steps->zigzag[slot] = (int16_t)trial_between(self, 1, most);
    }
    table->arrange_quantizers(steps);
    return steps;
}

/* Small values give pixels that are not clamped, and so show an error in the last bit. Large ones
 * wrap and saturate, and the two extremes make the largest sums. */
static void draw_block(trial *self, int16_t *block) {
    const int32_t slots = trial_between(self, 0, 1) ? BLOCK_SLOTS : trial_size(self, BLOCK_SLOTS);
    const int32_t most = trial_size(self, trial_between(self, 0, 1) ? 40 : INT16_MAX);
    const int32_t rarity = trial_size(self, 16);
    const bool extreme = trial_between(self, 0, 7) == 0;
    for (int32_t slot = 0; slot < BLOCK_SLOTS; slot++) {
        const int32_t value = trial_between(self, -most - 1, most);
        const int32_t limit = value < 0 ? INT16_MIN : INT16_MAX;
        const bool present = slot < slots && trial_between(self, 1, rarity) == 1;
        block[slot] = (int16_t)(present ? (extreme ? limit : value) : 0);
    }
}

/* Each of an MCU's blocks, or pair of them side by side, has a plane and quantizers of its own. */
static block_row draw_row(const kernels *table, trial *self, int32_t side) {
    block_row row = {.side = side, .mcu_blocks = trial_between(self, 1, MOST_MCU_BLOCKS)};
    row.mcus = trial_size(self, LANE_BLOCKS / row.mcu_blocks);
    const size_t count = (size_t)row.mcus * (size_t)row.mcu_blocks;
    row.blocks = trial_bytes(self, count * BLOCK_SLOTS * sizeof *row.blocks, CACHE_LINE);
    for (size_t block = 0; block < count; block++) {
        draw_block(self, row.blocks + block * BLOCK_SLOTS);
    }
    for (int32_t index = 0; index < row.mcu_blocks; index++) {
        static const int32_t largest_steps[] = {1, 3, UINT8_MAX, UINT16_MAX};
        const bool wide = index + 1 < row.mcu_blocks && trial_between(self, 0, 1);
        const int32_t step = wide ? 2 * side : side;
        const stoker_shape shape = {side, row.mcus * step, 1, STOKER_UINT8};
        const stoker_image plane = trial_image(self, shape);
        const int32_t most = largest_steps[trial_between(self, 0, COUNT_OF(largest_steps) - 1)];
        row.places[index] =
            (block_place){draw_quantizers(table, self, most), plane.pixels, plane.stride, step};
        if (wide) {
            row.places[index + 1] = row.places[index];
            row.places[++index].corner += side;
        }
    }
    return row;
}

static void transform(const kernels *table, const block_row *row) {
    if (row->side == FULL_SIDE) {
        table->idct(row->blocks, row->mcus, row->places, row->mcu_blocks);
    } else {
        table->idct_reduced(row->blocks, row->mcus, row->places, row->mcu_blocks, row->side);
    }
}

static void check_side(const kernels *table, trial *self, int32_t side) {
    const block_row row = draw_row(table, self, side);
    transform(table, &row);
    for (int32_t slot = 0; slot < row.mcus * row.mcu_blocks * BLOCK_SLOTS; slot++) {
        CHECK(row.blocks[slot] == 0);
    }
}

static void check_idct(const kernels *table, trial *self) {
    check_side(table, self, FULL_SIDE);
}

static void check_idct_reduced(const kernels *table, trial *self) {
    check_side(table, self, 1 << trial_between(self, 0, 2));
}

/* No level looks at the values, so the zeros that the first call leaves serve for the rest. */
static void time_idct(const kernels *table, trial *self, timer *clock, const int32_t *arguments) {
    enum { MCUS = 4, BLOCKS = MCUS * MOST_MCU_BLOCKS, STRIDE = 3 * CACHE_LINE };
    block_row row = {.mcus = MCUS, .mcu_blocks = MOST_MCU_BLOCKS, .side = arguments[0]};
    row.blocks = trial_bytes(self, sizeof(int16_t[BLOCKS][BLOCK_SLOTS]), CACHE_LINE);
    uint8_t *const plane = trial_bytes(self, (size_t)FULL_SIDE * STRIDE, CACHE_LINE);
    const quantizers *const steps = draw_quantizers(table, self, UINT8_MAX);
    for (ptrdiff_t index = 0; index < MOST_MCU_BLOCKS; index++) {
        row.places[index] = (block_place){steps, plane + index * MCUS * row.side, STRIDE, row.side};
    }
    while (timer_next(clock)) {
        for (int32_t done = 0; done < arguments[1]; done += BLOCKS) {
            transform(table, &row);
        }
    }
}

/* ---- Rows, whose items past `count` may differ between levels ---- */

static void check_upsample(const kernels *table, trial *self) {
    const size_t count = (size_t)trial_size(self, 300);
    const size_t rounded = ROUND_UP(count, ROW_ROUNDING);
    const stoker_image lines =
        trial_image(self, (stoker_shape){2, (int32_t)rounded + 2, 1, STOKER_UINT8});
    const uint8_t *const far = trial_between(self, 0, 1) ? image_row(&lines, 1) + 1 : NULL;
    uint16_t *const to = trial_bytes(self, rounded * sizeof *to, sizeof *to);
    table->upsample(image_row(&lines, 0) + 1, far, count, to);
    memset(to + count, 0, (rounded - count) * sizeof *to);
}

static void check_colour(const kernels *table, trial *self) {
    const size_t count = (size_t)trial_size(self, 300);
    const size_t rounded = ROUND_UP(count, ROW_ROUNDING);
    const stoker_image planes =
        trial_image(self, (stoker_shape){3, (int32_t)rounded, 1, STOKER_UINT8});
    uint8_t *const to = trial_bytes(self, 3 * rounded, 1);
    table->ycbcr_to_rgb(image_row(&planes, 0), image_row(&planes, 1), image_row(&planes, 2), count,
                        to);
    memset(to + 3 * count, 0, 3 * (rounded - count));
}

/* A shortcut in rounding may be wrong for a single pair of chromas. A round takes every Cb with
 * sixteen Cr, so a thousand rounds meet each pair about sixty times, under different lumas. */
static void check_every_chroma(const kernels *table, trial *self) {
    enum { REDS = 16, COUNT = REDS * 256 };
    uint8_t blue[COUNT];
    uint8_t red[COUNT];
    const int32_t first_red = trial_between(self, 0, UINT8_MAX);
    for (int32_t x = 0; x < COUNT; x++) {
        blue[x] = (uint8_t)x;
        red[x] = (uint8_t)(first_red + x / 256);
    }
    const uint8_t *const luma = trial_bytes(self, COUNT, 1);
    table->ycbcr_to_rgb(luma, blue, red, COUNT, trial_bytes(self, 3 * (size_t)COUNT, 1));
}

/* The arguments of a timing. */
enum { WIDTH, HEIGHT, BOTH_AXES };

static void time_upsample(const kernels *table, trial *self, timer *clock,
                          const int32_t *arguments) {
    const size_t count = (size_t)arguments[WIDTH] / 2;
    const size_t rounded = ROUND_UP(count, ROW_ROUNDING);
    const uint8_t *const near = trial_bytes(self, rounded + 2, 1);
    const uint8_t *const far = trial_bytes(self, rounded + 2, 1);
    uint16_t *const to = trial_bytes(self, rounded * sizeof *to, CACHE_LINE);
    while (timer_next(clock)) {
        for (int32_t row = 0; row < 2 * arguments[HEIGHT]; row++) {
            table->upsample(near + 1, arguments[BOTH_AXES] ? far + 1 : NULL, count, to);
        }
    }
}

static void time_colour(const kernels *table, trial *self, timer *clock, const int32_t *arguments) {
    const size_t count = (size_t)arguments[WIDTH];
    const size_t rounded = ROUND_UP(count, ROW_ROUNDING);
    const uint8_t *const planes = trial_bytes(self, 3 * rounded, CACHE_LINE);
    uint8_t *const to = trial_bytes(self, 3 * rounded, CACHE_LINE);
    while (timer_next(clock)) {
        for (int32_t row = 0; row < arguments[HEIGHT]; row++) {
            table->ycbcr_to_rgb(planes, planes + rounded, planes + 2 * rounded, count, to);
        }
    }
}

static const kernel_check checks[] = {
    {"unstuff", check_unstuff},           {"idct", check_idct},
    {"idct_reduced", check_idct_reduced}, {"upsample", check_upsample},
    {"ycbcr_to_rgb", check_colour},       {"ycbcr_to_rgb_every_chroma", check_every_chroma},
};

/* A photo of 500x375 has 4608 blocks at 4:2:0. */
static const kernel_timing timings[] = {
    {"unstuff 110 kB", time_unstuff, {110000}},
    {"idct 4608 blocks", time_idct, {FULL_SIDE, 4608}},
    {"idct_reduced 4608 blocks to 4x4", time_idct, {4, 4608}},
    {"idct_reduced 4608 blocks to 2x2", time_idct, {2, 4608}},
    {"idct_reduced 4608 blocks to 1x1", time_idct, {1, 4608}},
    {"upsample 500x375 4:2:0, both chromas", time_upsample, {500, 375, true}},
    {"upsample 500x375 4:2:2, both chromas", time_upsample, {500, 375, false}},
    {"ycbcr_to_rgb 500x375", time_colour, {500, 375}},
};

const kernel_family blocks_family = {checks, COUNT_OF(checks), timings, COUNT_OF(timings)};
