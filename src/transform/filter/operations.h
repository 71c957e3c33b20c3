/* This folder's rows of the table in transform/operation.h. */
#ifndef STOKER_TRANSFORM_FILTER_OPERATIONS_H
#define STOKER_TRANSFORM_FILTER_OPERATIONS_H

/* clang-format off */
#define FILTER_OPERATIONS(X) \
    X(gaussian_blur) \
    X(sharpness) \
    X(jpeg_round_trip) \
    X(box_blur) \
    X(median_blur) \
    X(motion_blur) \
    X(defocus) \
    X(sharpen) \
    X(unsharp_mask) \
    X(enhance) \
    X(emboss)
/* clang-format on */

#endif
