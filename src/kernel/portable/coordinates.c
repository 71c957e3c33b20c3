/* A warp's coordinates, and their places in memory. */
#include "kernel/kernels.h"

/* Tells the compiler that a loop has no tail. */
ALWAYS_INLINE int32_t whole_groups(size_t count) {
    return (int32_t)(count / WARP_GROUP) * WARP_GROUP;
}

/* The magnitude is limited through its bits, which takes in NaN and needs no branch. */
ALWAYS_INLINE int32_t to_fixed(float pixels) {
    typedef union {
        float number;
        int32_t bits;
    } view;
    const view limit = {WARP_FARTHEST};
    view value = {pixels};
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
#pragma GCC unroll 8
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
        marks[index] = within(outer, x, y) & !within(inner, x, y);
    }
}

ALWAYS_INLINE void locate_with(warp_layout layout, uint32_t pixel_bytes, coordinate_row row,
                               uint32_t *restrict offsets, uint32_t *restrict fractions) {
    for (int32_t index = 0; index < whole_groups(row.count); index++) {
        const uint32_t x = (uint32_t)row.x[index] - (uint32_t)layout.origin_x;
        const uint32_t y = (uint32_t)row.y[index] - (uint32_t)layout.origin_y;
        const uint32_t inside = (y >> WARP_BITS) * layout.stride + (x >> WARP_BITS) * pixel_bytes;
        const bool shown = within(layout.window, row.x[index], row.y[index]);
        offsets[index] = shown ? inside : layout.outside;
        if (fractions) {
            fractions[index] = (x & (WARP_ONE - 1)) | y << WARP_BITS;
        }
    }
}

static void locate(const warp_layout *layout, coordinate_row row, place_row to) {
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
    table->warp.clamp = clamp;
    table->warp.repeat = repeat;
    table->warp.mark_rim = mark_rim;
    table->warp.locate = locate;
}
