/* This folder's rows of the table in transform/operation.h. */
#ifndef STOKER_TRANSFORM_EFFECT_OPERATIONS_H
#define STOKER_TRANSFORM_EFFECT_OPERATIONS_H

/* clang-format off */
#define EFFECT_OPERATIONS(X) \
    X(erase) \
    X(erase_with_colour) \
    X(gaussian_noise) \
    X(salt_and_pepper) \
    X(pixel_dropout) \
    X(coarse_dropout) \
    X(linear_illumination) \
    X(corner_illumination) \
    X(gaussian_illumination) \
    X(plasma_brightness_contrast) \
    X(plasma_shadow) \
    X(rain)
/* clang-format on */

#endif
