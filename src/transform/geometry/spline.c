/* Albumentations' ThinPlateSpline. Pins and their moves are in shares of the image's sides. */
#include "transform/geometry/inverse.h"
#include "transform/geometry/lattice.h"

#include <math.h>

enum {
    MOST_PINS_A_SIDE = 10,
    MOST_PINS = MOST_PINS_A_SIDE * MOST_PINS_A_SIDE,
    FLAT_TERMS = 3,    /* 1, x and y */
    CELLS_A_GAP = 12,  /* of the lattice, between neighbouring pins */
    OUTSIDE_NODES = 2, /* on each side */
};

/* Each node's displacement: a row's x's, then its y's. */
typedef struct spline {
    lattice field;
    int32_t columns;
    int32_t rows;
    float *nodes;
} spline;

static float *row_of(const spline *self, int32_t row) {
    return self->nodes + 2 * (size_t)row * (size_t)self->columns;
}

static void read_nodes(const step *self, int32_t row, int32_t first, int32_t count, float *x,
                       float *y) {
    const spline *const plate = self->parameters;
    const float *const nodes = row_of(plate, CLAMP(row + OUTSIDE_NODES, 0, plate->rows - 1));
    for (int32_t index = 0; index < count; index++) {
        const int32_t column = CLAMP(first + index + OUTSIDE_NODES, 0, plate->columns - 1);
        x[index] = nodes[column];
        y[index] = nodes[plate->columns + column];
    }
}

static stoker_status map_points(const step *self, point *points, size_t count, workspace *space,
                                stoker_error *error) {
    return inverse_points(self, lattice_source, INFINITY, points, count, space, error);
}

static box map_box(const step *self, box given) {
    return inverse_box(self, lattice_source, given);
}

static const step_type spline_step = {.map_back = step_whole,
                                      .apply = lattice_apply,
                                      .map_points = map_points,
                                      .map_box = map_box,
                                      .bends = true};

/* An equation a row: a coefficient for each pin and flat term, and then its x and its y. */
typedef struct equations {
    point pins[MOST_PINS];
    size_t pin_count;
    size_t count;
    double *numbers;
} equations;

static double *equation(const equations *self, size_t row) {
    return self->numbers + row * (self->count + 2);
}

static point solution(const equations *self, size_t term) {
    const double *const row = equation(self, term);
    return (point){row[self->count] / row[term], row[self->count + 1] / row[term]};
}

/* Two a side get a fifth in the middle. */
static void place_pins(equations *self, size_t a_side) {
    for (size_t row = 0; row < a_side; row++) {
        for (size_t column = 0; column < a_side; column++) {
            self->pins[self->pin_count++] =
                (point){(double)column / (double)(a_side - 1), (double)row / (double)(a_side - 1)};
        }
    }
    if (a_side == 2) {
        self->pins[self->pin_count++] = (point){0.5, 0.5};
    }
    self->count = self->pin_count + FLAT_TERMS;
}

/* Of the squared distance d, the pulls are fitted to d^2 log d but applied to d log d. That is no
 * true spline, and it moves further than its pins; but it is the warp that Albumentations makes. */
static void draw_equations(const equations *self, double deviation, random_stream *random) {
    memset(self->numbers, 0, self->count * (self->count + 2) * sizeof(double));
    for (size_t pin = 0; pin < self->pin_count; pin++) {
        const point place = self->pins[pin];
        double *const row = equation(self, pin);
        for (size_t other = 0; other < pin; other++) {
            const point apart = {place.x - self->pins[other].x, place.y - self->pins[other].y};
            const double squared = apart.x * apart.x + apart.y * apart.y;
            row[other] = equation(self, other)[pin] = squared * squared * log(squared);
        }
        const double flat[FLAT_TERMS] = {1, place.x, place.y};
        for (size_t term = self->pin_count; term < self->count; term++) {
            row[term] = equation(self, term)[pin] = flat[term - self->pin_count];
        }
        /* Box and Muller's pair of normal numbers. */
        const double radius = deviation * sqrt(-2 * log(1 - random_uniform(random, 0, 1)));
        const double angle = random_uniform(random, 0, 2 * M_PI);
        row[self->count] = radius * cos(angle);
        row[self->count + 1] = radius * sin(angle);
    }
}

static void swap_in_pivot(const equations *self, size_t term) {
    double *const row = equation(self, term);
    double *best = row;
    for (size_t other = term + 1; other < self->count; other++) {
        best = fabs(equation(self, other)[term]) > fabs(best[term]) ? equation(self, other) : best;
    }
    for (size_t column = term; column < self->count + 2; column++) {
        const double kept = row[column];
        row[column] = best[column];
        best[column] = kept;
    }
}

/* Gauss and Jordan's elimination. */
static void solve(const equations *self) {
    for (size_t term = 0; term < self->count; term++) {
        swap_in_pivot(self, term);
        const double *const pivot = equation(self, term);
        for (size_t other = 0; other < self->count; other++) {
            double *const row = equation(self, other);
            const double factor = other == term ? 0 : row[term] / pivot[term];
            for (size_t column = term; column < self->count + 2; column++) {
                row[column] -= factor * pivot[column];
            }
        }
    }
}

/* A node's place as a share of the side, where the first pixel's centre is at 0. */
static warp_line node_places(lattice_axis axis, double side) {
    return (warp_line){(float)(((0.5 - OUTSIDE_NODES) * axis.spacing - 0.5) / side),
                       (float)(axis.spacing / side)};
}

static void bend_row(const spline *plate, const equations *solved, point size, int32_t row) {
    const warp_line across = node_places(plate->field.across, size.x);
    const warp_line places_down = node_places(plate->field.down, size.y);
    const double down = places_down.start + places_down.slope * (float)row;
    const point shift = solution(solved, solved->pin_count);
    const point by_x = solution(solved, solved->pin_count + 1);
    const point by_y = solution(solved, solved->pin_count + 2);
    float *const x = row_of(plate, row);
    float *const y = x + plate->columns;
    for (int32_t column = 0; column < plate->columns; column++) {
        const double place = across.start + across.slope * (float)column;
        x[column] = (float)((shift.x + by_x.x * place + by_y.x * down) * size.x);
        y[column] = (float)((shift.y + by_x.y * place + by_y.y * down) * size.y);
    }
    for (size_t pin = 0; pin < solved->pin_count; pin++) {
        const point place = solved->pins[pin];
        const point pull = solution(solved, pin);
        const pin_row pulled = {{across.start - (float)place.x, across.slope},
                                (float)(down - place.y),
                                (float)(pull.x * size.x),
                                (float)(pull.y * size.y)};
        kernels_get()->warp.pull(&pulled, (size_t)plate->columns, x, y);
    }
}

static lattice_axis axis_for(int32_t side, int32_t pins_a_side, int32_t *nodes) {
    const int32_t spacing = DIVIDE_UP(side, CELLS_A_GAP * MAX(pins_a_side - 1, 2));
    *nodes = DIVIDE_UP(side, spacing) + 2 * OUTSIDE_NODES;
    return (lattice_axis){spacing, 4, 0};
}

enum { SCALE, PINS = SCALE + 2, STYLE };

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const int32_t a_side = operation_integer(operation, PINS);
    if (a_side < 2 || a_side > MOST_PINS_A_SIDE) {
        return FAIL(error, STOKER_INVALID, "a thin plate has 2 to %d control points a side, not %d",
                    MOST_PINS_A_SIDE, a_side);
    }
    spline plate = {.field.read_nodes = read_nodes};
    plate.field.across = axis_for(drawn->shape.width, a_side, &plate.columns);
    plate.field.down = axis_for(drawn->shape.height, a_side, &plate.rows);
    plate.columns = ROUND_UP(plate.columns, WARP_GROUP);
    equations system = {0};
    place_pins(&system, (size_t)a_side);
    arena *const memory = &drawn->space->scratch;
    system.numbers = arena_allocate(memory, system.count * (system.count + 2), sizeof(double));
    plate.nodes = arena_allocate(memory, (size_t)plate.rows * 2, plate.columns * sizeof(float));
    if (!system.numbers || !plate.nodes) {
        return FAIL_NO_MEMORY(error);
    }
    draw_equations(&system, operation_uniform(operation, SCALE, random) / 10, random);
    solve(&system);
    const point size = shape_size(drawn->shape);
    for (int32_t row = 0; row < plate.rows; row++) {
        bend_row(&plate, &system, size, row);
    }
    return plan_warp(drawn, &spline_step, size, operation_style(operation, STYLE), &plate,
                     sizeof plate, error);
}

/* Arguments: the range of the scale, the control points a side, the filter, the border and the
 * fill. */
const operation_type thin_plate_spline_operation = {"thin_plate_spline", "uusizn+", draw};
