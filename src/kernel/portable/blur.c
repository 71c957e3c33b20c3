/* The parts of blurring that compilers vectorise well. */
#include "kernel/kernels.h"

enum { FLOAT_RUN = ROW_ROUNDING / 2 };

static void fold_floats(const void *const *lines, const float *weights, int32_t radius,
                        size_t count, float *restrict to) {
    for (size_t first = 0; first < count; first += FLOAT_RUN) {
        float sums[FLOAT_RUN] = {0};
        for (int32_t distance = radius; distance >= 0; distance--) {
            const float *const before = (const float *)lines[radius - distance] + first;
            const float *const after = (const float *)lines[radius + distance] + first;
#pragma GCC unroll 32
            for (size_t item = 0; item < FLOAT_RUN; item++) {
                sums[item] += (before[item] + after[item]) * weights[distance];
            }
        }
        memcpy(to + first, sums, sizeof sums);
    }
}

typedef uint32_t four_totals __attribute__((vector_size(16)));

/* Four channels at a time, the last first: what they spill into the next pixel is overwritten. */
static void add_up(const uint16_t *sums, size_t channels, size_t columns, uint32_t *totals) {
    memset(totals, 0, channels * sizeof *totals);
    for (size_t group = DIVIDE_UP(channels, 4); group-- > 0;) {
        four_totals total = {0};
#pragma GCC unroll 4
        for (size_t item = 4 * group; item < columns * channels; item += channels) {
            const four_totals column = {sums[item], sums[item + 1], sums[item + 2], sums[item + 3]};
            total += column;
            memcpy(totals + channels + item, &total, sizeof total);
        }
    }
}

/* The totals from the left may wrap; the difference of two is under 2^24, and so exact as a float.
 */
static void box_means(const uint16_t *restrict sums, size_t channels, int32_t side, size_t width,
                      uint32_t *restrict totals, uint8_t *restrict to) {
    add_up(sums, channels, width + (size_t)side - 1, totals);
    const uint32_t *const after = totals + (size_t)side * channels;
    const float share = 1 / (float)(side * side);
    for (size_t item = 0; item < width * channels; item++) {
        const float rounded = (float)(int32_t)(after[item] - totals[item]) * share + 0.5F;
        to[item] = (uint8_t)(int32_t)rounded;
    }
}

void LEVEL_NAME(blur_init)(kernels *table) {
    table->stencil.fold_floats = fold_floats;
    table->stencil.box_means = box_means;
}
