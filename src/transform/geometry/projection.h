/* Affine and perspective warps, given as matrices. */
#ifndef STOKER_TRANSFORM_GEOMETRY_PROJECTION_H
#define STOKER_TRANSFORM_GEOMETRY_PROJECTION_H

#include "transform/geometry/warp.h"

#include <math.h>

static inline double radians(double degrees) {
    return degrees * (M_PI / 180);
}

/* Multiplies the column (x, y, 1). An affine one's last row is (0, 0, 1). */
typedef struct matrix {
    double at[3][3];
} matrix;

static inline matrix matrix_affine(double xx, double xy, double x, double yx, double yy, double y) {
    return (matrix){{{xx, xy, x}, {yx, yy, y}, {0, 0, 1}}};
}

static inline double matrix_row(const matrix *self, size_t row, point given) {
    return self->at[row][0] * given.x + self->at[row][1] * given.y + self->at[row][2];
}

point matrix_apply(const matrix *self, point given);

/* The bounds of a box's corners, once they are moved. */
box matrix_bounds(const matrix *self, box given);

/* `first`, and then `second`. */
matrix matrix_chain(matrix first, matrix second);

/* Not finite if there is none. */
matrix matrix_inverse(matrix given);

/* `back` takes a point of the output to the input. */
stoker_status plan_projection(plan *drawn, matrix back, point size, warp_style style,
                              stoker_error *error);

#endif
