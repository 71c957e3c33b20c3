/* This folder's rows of the table in transform/operation.h. */
#ifndef STOKER_TRANSFORM_COLOUR_OPERATIONS_H
#define STOKER_TRANSFORM_COLOUR_OPERATIONS_H

/* clang-format off */
#define COLOUR_OPERATIONS(X) \
    X(invert) \
    X(solarize) \
    X(posterize) \
    X(autocontrast) \
    X(equalize)
/* clang-format on */

#endif
