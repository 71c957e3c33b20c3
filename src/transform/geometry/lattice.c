#include "transform/geometry/lattice.h"

#include <math.h>

/* The weights of the nodes around a place that is `fraction` past the last of their first half. */
static void weigh(lattice_axis axis, double fraction, float weights[MOST_MIXED_ROWS]) {
    if (axis.taps == 4) {
        cubic_weights((float)fraction, 0.5F, weights);
        return;
    }
    const int32_t middle = axis.taps / 2 - 1;
    float sum = 0;
    for (int32_t tap = 0; tap < axis.taps; tap++) {
        const double distance = (tap - middle - fraction) / axis.sigma;
        weights[tap] = (float)exp(-distance * distance / 2);
        sum += weights[tap];
    }
    for (int32_t tap = 0; tap < axis.taps; tap++) {
        weights[tap] /= sum;
    }
}

/* Returns the first of the nodes that it weighed. */
static int32_t weigh_at(lattice_axis axis, double place, float weights[MOST_MIXED_ROWS]) {
    const double nodes = CLAMP(place, -LONGEST_SIDE, LONGEST_SIDE) / axis.spacing - 0.5;
    weigh(axis, nodes - floor(nodes), weights);
    return (int32_t)floor(nodes) + 1 - axis.taps / 2;
}

point lattice_source(const step *self, point target) {
    const lattice *const field = self->parameters;
    float across[MOST_MIXED_ROWS];
    float down[MOST_MIXED_ROWS];
    const int32_t left = weigh_at(field->across, target.x, across);
    const int32_t top = weigh_at(field->down, target.y, down);
    for (int32_t row = 0; row < field->down.taps; row++) {
        float x[MOST_MIXED_ROWS];
        float y[MOST_MIXED_ROWS];
        field->read_nodes(self, top + row, left, field->across.taps, x, y);
        for (int32_t column = 0; column < field->across.taps; column++) {
            target.x += down[row] * across[column] * x[column];
            target.y += down[row] * across[column] * y[column];
        }
    }
    return target;
}

/* The pixels from one node up to the next form a cell, and have the same taps. */
typedef struct cell_place {
    int32_t first_node;
    int32_t phase;
} cell_place;

static cell_place cell_of(lattice_axis axis, int32_t pixel) {
    const int32_t shifted = pixel + (axis.spacing + 1) / 2;
    return (cell_place){shifted / axis.spacing - axis.taps / 2, shifted % axis.spacing};
}

/* Lays the weights out as node_spread has them. */
static const float *tabulate(lattice_axis axis, arena *memory) {
    const size_t stride = ROUND_UP((size_t)axis.spacing, SPREAD_GROUP);
    float *const table = arena_allocate(memory, (size_t)axis.taps * stride, sizeof *table);
    for (size_t phase = 0; table && phase < stride; phase++) {
        float weights[MOST_MIXED_ROWS] = {0};
        if (phase < (size_t)axis.spacing) {
            weigh(axis, ((double)phase + (axis.spacing % 2 ? 0 : 0.5)) / axis.spacing, weights);
        }
        for (size_t tap = 0; tap < (size_t)axis.taps; tap++) {
            table[tap * stride + phase] = weights[tap];
        }
    }
    return table;
}

/* Each row of nodes, spread across: its x's, and then its y's. */
typedef struct spread_rows {
    generator base;
    const float *first; /* at step->needed's first column */
    size_t length;
    int32_t top; /* the first row's number */
    const float *weights_down;
} spread_rows;

static void generate(const generator *base, int32_t row, coordinate_row to) {
    const spread_rows *const self = (const spread_rows *)base;
    const lattice_axis down = ((const lattice *)base->owner->parameters)->down;
    const cell_place cell = cell_of(down, row);
    float weights[MOST_MIXED_ROWS];
    for (int32_t tap = 0; tap < down.taps; tap++) {
        weights[tap] = self->weights_down[tap * ROUND_UP(down.spacing, SPREAD_GROUP) + cell.phase];
    }
    const size_t stride = 2 * self->length;
    row_mix mix = {self->first + (size_t)(cell.first_node - self->top) * stride, stride, weights,
                   (size_t)down.taps};
    const warp_kernels *const kernel = &kernels_get()->warp;
    kernel->displace(&mix, (warp_line){(float)base->owner->needed.left + 0.5F, 1}, to.count, to.x);
    mix.first += self->length;
    kernel->displace(&mix, (warp_line){(float)row + 0.5F, 0}, to.count, to.y);
}

stoker_status lattice_apply(const step *self, rectangle given, stoker_image *image,
                            workspace *space, stoker_error *error) {
    const lattice *const field = self->parameters;
    arena *const memory = &space->scratch;
    const cell_place left = cell_of(field->across, self->needed.left);
    const int32_t top = cell_of(field->down, self->needed.top).first_node;
    const int32_t last =
        cell_of(field->down, self->needed.top + self->needed.height - 1).first_node;
    const int32_t height = last + field->down.taps - top;
    const node_spread spread = {tabulate(field->across, memory), (size_t)field->across.taps,
                                (size_t)field->across.spacing};
    const size_t cells = DIVIDE_UP((size_t)left.phase + warp_columns(self), spread.spacing);
    const size_t width = cells + spread.taps - 1;
    const size_t length = ROUND_UP(cells * spread.spacing + SPREAD_GROUP, WARP_GROUP);
    float *const nodes = arena_allocate(memory, 2 * width, sizeof *nodes);
    float *const rows = arena_allocate(memory, 2 * (size_t)height + 1, length * sizeof *rows);
    const float *const weights_down = tabulate(field->down, memory);
    if (!spread.weights || !nodes || !rows || !weights_down) {
        return FAIL_NO_MEMORY(error);
    }
    /* The spare row lets the first needed column start a cache line. */
    float *const start = rows + (WARP_GROUP - left.phase % WARP_GROUP);
    for (int32_t row = 0; row < height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        field->read_nodes(self, top + row, left.first_node, (int32_t)width, nodes, nodes + width);
        float *const to = start + 2 * (size_t)row * length;
        kernels_get()->warp.spread(&spread, nodes, cells, to);
        kernels_get()->warp.spread(&spread, nodes + width, cells, to + length);
    }
    const spread_rows source = {{generate, self}, start + left.phase, length, top, weights_down};
    return warp_apply(&source.base, given, image, space, error);
}
