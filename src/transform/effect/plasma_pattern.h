#ifndef STOKER_TRANSFORM_EFFECT_PLASMA_PATTERN_H
#define STOKER_TRANSFORM_EFFECT_PLASMA_PATTERN_H

#include "base/image.h"
#include "base/workspace.h"

/* value scale + offset runs from 0 to 1. */
typedef struct plasma_pattern {
    const float *values;
    size_t pitch; /* values from one row to the next */
    size_t width;
    size_t height;
    float scale;
    float offset;
} plasma_pattern;

/* Makes a value for each pixel, in the scratch arena. */
stoker_status plasma_pattern_make(plasma_pattern *pattern, stoker_shape shape, double roughness,
                                  uint64_t key, workspace *space, stoker_error *error);

#endif
