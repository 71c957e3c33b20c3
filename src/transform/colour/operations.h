/* This folder's rows of the table in transform/operation.h. */
#ifndef STOKER_TRANSFORM_COLOUR_OPERATIONS_H
#define STOKER_TRANSFORM_COLOUR_OPERATIONS_H

/* clang-format off */
#define COLOUR_OPERATIONS(X) \
    X(colour_jitter) \
    X(grey) \
    X(photometric_distort) \
    X(brightness_contrast) \
    X(shift_hsv) \
    X(shift_rgb) \
    X(gamma) \
    X(tone_curve) \
    X(illuminant) \
    X(shuffle_channels) \
    X(drop_channels) \
    X(rgb) \
    X(convert_colour) \
    X(sepia) \
    X(snow) \
    X(clahe) \
    X(invert) \
    X(solarize) \
    X(posterize) \
    X(autocontrast) \
    X(equalize)
/* clang-format on */

#endif
