#include "transform/geometry/projection.h"

#include <math.h>

point matrix_apply(const matrix *self, point given) {
    const double depth = matrix_row(self, 2, given);
    return (point){matrix_row(self, 0, given) / depth, matrix_row(self, 1, given) / depth};
}

static point corner_of(box given, int corner) {
    return (point){corner & 1 ? given.right : given.left, corner & 2 ? given.bottom : given.top};
}

box matrix_bounds(const matrix *self, box given) {
    box bounds = {INFINITY, INFINITY, -INFINITY, -INFINITY};
    const double first_depth = matrix_row(self, 2, corner_of(given, 0));
    for (int corner = 0; corner < 4; corner++) {
        const point moved = matrix_apply(self, corner_of(given, corner));
        const bool past_horizon = matrix_row(self, 2, corner_of(given, corner)) * first_depth <= 0;
        if (past_horizon || !isfinite(moved.x + moved.y)) {
            return (box){-INFINITY, -INFINITY, INFINITY, INFINITY};
        }
        bounds = (box){MIN(bounds.left, moved.x), MIN(bounds.top, moved.y),
                       MAX(bounds.right, moved.x), MAX(bounds.bottom, moved.y)};
    }
    return bounds;
}

matrix matrix_chain(matrix first, matrix second) {
    matrix product = {0};
    for (size_t row = 0; row < 3; row++) {
        for (size_t column = 0; column < 3; column++) {
            for (size_t term = 0; term < 3; term++) {
                product.at[row][column] += second.at[row][term] * first.at[term][column];
            }
        }
    }
    return product;
}

static double cofactor(const matrix *self, size_t row, size_t column) {
    const double *const upper = self->at[(row + 1) % 3];
    const double *const lower = self->at[(row + 2) % 3];
    const size_t left = (column + 1) % 3;
    const size_t right = (column + 2) % 3;
    return upper[left] * lower[right] - upper[right] * lower[left];
}

static double determinant(const matrix *self) {
    return self->at[2][0] * cofactor(self, 2, 0) + self->at[2][1] * cofactor(self, 2, 1) +
           self->at[2][2] * cofactor(self, 2, 2);
}

matrix matrix_inverse(matrix given) {
    const double divisor = determinant(&given);
    matrix inverse;
    for (size_t row = 0; row < 3; row++) {
        for (size_t column = 0; column < 3; column++) {
            inverse.at[column][row] = cofactor(&given, row, column) / divisor;
        }
    }
    return inverse;
}

typedef struct projection {
    border edge;
    matrix back;
} projection;

static const matrix *back_of(const step *self) {
    return &((const projection *)self->parameters)->back;
}

static rectangle map_back(const step *self) {
    const rectangle part = self->needed;
    const box centres = {part.left + 0.5, part.top + 0.5, part.left + part.width - 0.5,
                         part.top + part.height - 0.5};
    return warp_reach(self, matrix_bounds(back_of(self), centres));
}

static warp_line line_of(const matrix *back, size_t axis, int32_t row) {
    return (warp_line){(float)matrix_row(back, axis, (point){0.5, row + 0.5}),
                       (float)back->at[axis][0]};
}

static void generate_projected(const generator *self, int32_t row, coordinate_row to) {
    const matrix *const back = back_of(self->owner);
    const projected_row lines = {line_of(back, 0, row), line_of(back, 1, row),
                                 line_of(back, 2, row)};
    kernels_get()->warp.project(&lines, self->owner->needed.left, to);
}

static bool suits_tables(const step *self) {
    const matrix *const back = back_of(self);
    const box bounds = matrix_bounds(back, (box){0, 0, self->to.width, self->to.height});
    return back->at[2][0] == 0 && back->at[2][1] == 0 && back->at[2][2] == 1 &&
           MIN(bounds.left, bounds.top) > 1 - WARP_FARTHEST &&
           MAX(bounds.right, bounds.bottom) < WARP_FARTHEST - 1;
}

/* Which pixel is nearest can turn on the last bit, so the terms are summed to match Pillow:
 * in fixed point, or for an upright image one at a time in doubles. */
static void fill_terms(const step *self, double start, double slope, int32_t first, int32_t count,
                       int32_t *terms) {
    const matrix *const back = back_of(self);
    const bool as_pillow =
        self->filter == INTERPOLATION_NEAREST && *(const border *)self->parameters == BORDER_PILLOW;
    if (as_pillow && back->at[0][1] == 0 && back->at[1][0] == 0) {
        for (int32_t index = -first; index < count; index++) {
            terms[MAX(index, 0)] = table_term(floor(start * WARP_ONE));
            start += slope;
        }
        return;
    }
    start = floor(start * WARP_ONE + 0.5);
    slope = as_pillow ? floor(slope * WARP_ONE + 0.5) : slope * WARP_ONE;
    for (int32_t index = 0; index < count; index++) {
        terms[index] = table_term(start + slope * (first + index));
    }
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    if (!suits_tables(self)) {
        return warp_apply(&(generator){generate_projected, self}, given, image, space, error);
    }
    tables terms;
    RETURN_IF_FAILED(tables_start(&terms, self, &space->scratch, error));
    const rectangle part = self->needed;
    for (size_t axis = 0; axis < 2; axis++) {
        const double *const row = back_of(self)->at[axis];
        const double start = row[2] + row[0] * 0.5 + row[1] * 0.5;
        fill_terms(self, axis ? 0 : start, row[0], part.left, part.width, terms.of_column[axis]);
        fill_terms(self, axis ? start : 0, row[1], part.top, part.height, terms.of_row[axis]);
    }
    return warp_apply(&terms.base, given, image, space, error);
}

static double middle_depth(const step *self, const matrix *forward) {
    return matrix_row(forward, 2, (point){self->from.width / 2.0, self->from.height / 2.0});
}

static stoker_status map_points(const step *self, point *points, size_t count, workspace *space,
                                stoker_error *error) {
    (void)space;
    (void)error;
    const matrix forward = matrix_inverse(*back_of(self));
    for (size_t index = 0; index < count; index++) {
        const bool seen = matrix_row(&forward, 2, points[index]) * middle_depth(self, &forward) > 0;
        points[index] = seen ? matrix_apply(&forward, points[index]) : (point){NAN, NAN};
    }
    return STOKER_OK;
}

static const step_type projection_step = {
    .map_back = map_back, .apply = apply, .map_points = map_points};

stoker_status plan_projection(plan *drawn, matrix back, point size, warp_style style,
                              stoker_error *error) {
    projection parameters = {.back = back};
    RETURN_IF_FAILED(
        plan_warp(drawn, &projection_step, size, style, &parameters, sizeof parameters, error));
    step *const added = plan_last(drawn);
    const matrix forward = matrix_inverse(back);
    added->mirrors = determinant(&forward) * middle_depth(added, &forward) < 0;
    return STOKER_OK;
}
