/* Steps that change each level by itself. On uint8 they are tabulated. */
#ifndef STOKER_TRANSFORM_COLOUR_CURVE_H
#define STOKER_TRANSFORM_COLOUR_CURVE_H

#include "transform/plan.h"

/* Levels of one channel, on the scale of their dtype. When they are stored, uint8 is truncated,
 * uint16 is rounded, and both are clamped. */
typedef struct level_run {
    float *levels;
    size_t count;
    stoker_dtype dtype;
    float white;
} level_run;

typedef struct curve {
    void (*change)(const double *numbers, level_run run); /* NULL changes nothing */
    double numbers[2];
} curve;

/* Chooses each channel's curve from the whole image. */
typedef struct curve_fitter {
    stoker_status (*fit)(const double *numbers, const stoker_image *image, curve *curves,
                         workspace *space, stoker_error *error);
    double numbers[3];
} curve_fitter;

/* One curve for all channels. */
stoker_status plan_curve(plan *drawn, curve shared, stoker_error *error);

/* A curve for each channel, which the caller then fills in. They start by changing nothing. */
stoker_status plan_curves(plan *drawn, curve **curves, stoker_error *error);

stoker_status plan_fitted_curves(plan *drawn, curve_fitter fitter, stoker_error *error);

/* Numbers: a gain and an offset. The result is clamped. */
void curve_line(const double *numbers, level_run run);

/* Adds so many 255ths of white: for uint8, the whole ones. */
curve curve_shifting(double shift, stoker_dtype dtype);

/* NaN becomes 0. */
static inline float clamp_to_white(float level, float white) {
    const float positive = level > 0 ? level : 0;
    return MIN(positive, white);
}

#endif
