/* This folder's rows of the table in transform/operation.h. */
#ifndef STOKER_TRANSFORM_GEOMETRY_OPERATIONS_H
#define STOKER_TRANSFORM_GEOMETRY_OPERATIONS_H

/* clang-format off */
#define GEOMETRY_OPERATIONS(X) \
    X(random_rotation) \
    X(random_affine) \
    X(random_perspective) \
    X(elastic) \
    X(affine) \
    X(optical_distortion) \
    X(thin_plate_spline) \
    X(grid_distortion) \
    X(square_symmetry) \
    X(grid_shuffle)
/* clang-format on */

#endif
