/* This folder's rows of the table in transform/operation.h. */
#ifndef STOKER_TRANSFORM_GEOMETRY_OPERATIONS_H
#define STOKER_TRANSFORM_GEOMETRY_OPERATIONS_H

/* clang-format off */
#define GEOMETRY_OPERATIONS(X) \
    X(random_rotation) \
    X(random_affine)
/* clang-format on */

#endif
