/* A warp's coordinates, and their places in memory. */
#include "kernel/gather.h"

typedef union float_view {
    float number;
    int32_t bits;
} float_view;

/* Tells the compiler that a loop has no tail. */
ALWAYS_INLINE int32_t whole_groups(size_t count) {
    return (int32_t)(count / WARP_GROUP) * WARP_GROUP;
}

/* The magnitude is limited through its bits, which takes in NaN and needs no branch. */
ALWAYS_INLINE int32_t to_fixed(float pixels) {
    const float_view limit = {WARP_FARTHEST};
    float_view value = {pixels};
    value.bits = (value.bits & INT32_MIN) | MIN(value.bits & INT32_MAX, limit.bits);
    return (int32_t)(value.number * WARP_ONE);
}

ALWAYS_INLINE float line_at(warp_line line, int32_t column) {
    return line.start + line.slope * (float)column;
}

static void offset(const int32_t *restrict from, int32_t added, size_t count,
                   int32_t *restrict to) {
    for (int32_t index = 0; index < whole_groups(count); index++) {
        to[index] = (int32_t)((uint32_t)from[index] + (uint32_t)added);
    }
}

static void project(const projected_row *given, int32_t first_column, coordinate_row to) {
    const projected_row row = *given;
    for (int32_t index = 0; index < whole_groups(to.count); index++) {
        const int32_t column = first_column + index;
        const float nearness = 1 / line_at(row.depth, column);
        to.x[index] = to_fixed(line_at(row.x, column) * nearness);
        to.y[index] = to_fixed(line_at(row.y, column) * nearness);
    }
}

static void distort(const lens_row *given, int32_t first_column, coordinate_row to) {
    const lens_row row = *given;
    const float down = row.from_y * row.unit_y;
    for (int32_t index = 0; index < whole_groups(to.count); index++) {
        const float from_x = row.from_x + (float)(first_column + index);
        const float across = from_x * row.unit_x;
        const float squared = across * across + down * down;
        const float growth = 1 + squared * (row.square + squared * row.fourth);
        to.x[index] = to_fixed(row.centre_x + from_x * growth);
        to.y[index] = to_fixed(row.centre_y + row.from_y * growth);
    }
}

ALWAYS_INLINE void displace_by(row_mix mix, size_t taps, warp_line line, size_t count,
                               int32_t *restrict to) {
    for (int32_t index = 0; index < whole_groups(count); index++) {
        float sum = line_at(line, index);
        for (size_t tap = 0; tap < taps; tap++) {
            sum += mix.weights[tap] * mix.first[tap * mix.stride + (size_t)index];
        }
        to[index] = to_fixed(sum);
    }
}

static void displace(const row_mix *mix, warp_line line, size_t count, int32_t *to) {
    if (mix->taps == 4) {
        displace_by(*mix, 4, line, count, to);
    } else if (mix->taps == 6) {
        displace_by(*mix, 6, line, count, to);
    } else {
        displace_by(*mix, MOST_MIXED_ROWS, line, count, to);
    }
}

ALWAYS_INLINE void spread_by(node_spread spread, size_t taps, const float *nodes, size_t cells,
                             float *to) {
    typedef float group __attribute__((vector_size(SPREAD_GROUP * sizeof(float))));
    const size_t stride = ROUND_UP(spread.spacing, SPREAD_GROUP);
    /* A cell's last group may reach into the next cell, so those go first. */
    for (size_t end = stride; end > 0; end -= SPREAD_GROUP) {
        const size_t phase = end - SPREAD_GROUP;
        group weights[MOST_MIXED_ROWS];
        for (size_t tap = 0; tap < taps; tap++) {
            memcpy(&weights[tap], spread.weights + tap * stride + phase, sizeof(group));
        }
        for (size_t cell = 0; cell < cells; cell++) {
            group sum = weights[0] * nodes[cell];
            for (size_t tap = 1; tap < taps; tap++) {
                sum += weights[tap] * nodes[cell + tap];
            }
            memcpy(to + cell * spread.spacing + phase, &sum, sizeof sum);
        }
    }
}

static void spread(const node_spread *given, const float *nodes, size_t cells, float *to) {
    if (given->taps == 4) {
        spread_by(*given, 4, nodes, cells, to);
    } else if (given->taps == 6) {
        spread_by(*given, 6, nodes, cells, to);
    } else {
        spread_by(*given, MOST_MIXED_ROWS, nodes, cells, to);
    }
}

/* The mantissa is taken from sqrt(1/2) to sqrt(2), where four terms of the series of atanh are
 * within 3e-8. At 0 the result is finite. */
ALWAYS_INLINE float logarithm(float given) {
    const float_view least = {0.70710678F};
    float_view value = {given};
    const int32_t exponent = (value.bits - least.bits) >> 23;
    value.bits -= exponent * (1 << 23);
    const float ratio = (value.number - 1) / (value.number + 1);
    const float square = ratio * ratio;
    const float series = 2 + square * (2.0F / 3 + square * (2.0F / 5 + square * (2.0F / 7)));
    return (float)exponent * 0.69314718F + ratio * series;
}

static void pull(const pin_row *given, size_t count, float *restrict x, float *restrict y) {
    const pin_row pin = *given;
    for (int32_t index = 0; index < whole_groups(count); index++) {
        const float across = line_at(pin.across, index);
        const float squared = across * across + pin.down * pin.down;
        const float bend = squared * logarithm(squared);
        x[index] += pin.pull_x * bend;
        y[index] += pin.pull_y * bend;
    }
}

static void clamp(warp_range range, size_t count, int32_t *coordinates) {
    const int32_t highest = (int32_t)((uint32_t)range.low + range.span - 1);
    for (int32_t index = 0; index < whole_groups(count); index++) {
        const int32_t raised = MAX(coordinates[index], range.low);
        coordinates[index] = MIN(raised, highest);
    }
}

/* Periods are counted in floats. There are under 2^16 pixels, so that their error stays far below
 * the half pixel that is added. */
static void repeat(warp_range range, bool mirrored, size_t count, int32_t *coordinates) {
    const uint32_t period = range.span << mirrored;
    const int32_t pixels = (int32_t)(period >> WARP_BITS);
    const int32_t lift = ROUND_UP(WARP_FARTHEST + 2, pixels);
    const float frequency = 1 / (float)pixels;
    for (int32_t index = 0; index < whole_groups(count); index++) {
        const uint32_t place = (uint32_t)coordinates[index] - (uint32_t)range.low;
        const int32_t pixel = ((int32_t)place >> WARP_BITS) + lift;
        const int32_t periods = (int32_t)(((float)pixel + 0.5F) * frequency);
        const uint32_t phase = place + ((uint32_t)(lift - periods * pixels) << WARP_BITS);
        const uint32_t folded = phase < range.span ? phase : period - 1 - phase;
        coordinates[index] = (int32_t)(folded + (uint32_t)range.low);
    }
}

ALWAYS_INLINE bool within(warp_window window, int32_t x, int32_t y) {
    const bool across = (uint32_t)x - (uint32_t)window.x.low < window.x.span;
    const bool down = (uint32_t)y - (uint32_t)window.y.low < window.y.span;
    return across & down;
}

static void mark_rim(warp_window outer, warp_window inner, coordinate_row row,
                     uint8_t *restrict marks) {
    for (int32_t index = 0; index < whole_groups(row.count); index++) {
        const int32_t x = row.x[index];
        const int32_t y = row.y[index];
        marks[index] = within(outer, x, y) > within(inner, x, y);
    }
}

ALWAYS_INLINE void locate_with(warp_layout layout, uint32_t pixel_bytes, coordinate_row row,
                               uint32_t *restrict offsets, uint32_t *restrict fractions) {
    for (int32_t index = 0; index < whole_groups(row.count); index++) {
        const uint32_t x = (uint32_t)row.x[index] - (uint32_t)layout.origin_x;
        const uint32_t y = (uint32_t)row.y[index] - (uint32_t)layout.origin_y;
        const uint32_t inside = (y >> WARP_BITS) * layout.stride + (x >> WARP_BITS) * pixel_bytes;
        const bool shown = within(layout.window, row.x[index], row.y[index]);
        offsets[index] = shown ? inside : 0;
        if (fractions) {
            fractions[index] = (x & (WARP_ONE - 1)) | y << WARP_BITS;
        }
    }
}

void LEVEL_NAME(locate)(const warp_layout *layout, coordinate_row row, place_row to) {
    if (to.fractions) {
        locate_with(*layout, layout->pixel_bytes, row, to.offsets, to.fractions);
    } else {
        locate_with(*layout, layout->pixel_bytes, row, to.offsets, NULL);
    }
}

void LEVEL_NAME(coordinates_init)(kernels *table) {
    table->warp.offset = offset;
    table->warp.project = project;
    table->warp.distort = distort;
    table->warp.displace = displace;
    table->warp.spread = spread;
    table->warp.pull = pull;
    table->warp.clamp = clamp;
    table->warp.repeat = repeat;
    table->warp.mark_rim = mark_rim;
    table->warp.locate = LEVEL_NAME(locate);
}
