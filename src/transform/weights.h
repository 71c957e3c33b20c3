/* The weights of a resize along one axis, in the arithmetic that makes them Pillow's. */
#ifndef STOKER_TRANSFORM_WEIGHTS_H
#define STOKER_TRANSFORM_WEIGHTS_H

#include "kernel/kernels.h"
#include "transform/plan.h"

typedef struct resize_axis {
    interpolation filter;
    int32_t inputs;
    extent covered; /* of the inputs */
    int32_t outputs;
    int32_t start; /* the outputs that are needed */
    int32_t count;
} resize_axis;

/* The inputs that the needed outputs are made from. */
void weights_span(resize_axis axis, int32_t *first, int32_t *length);

/* The weights, with inputs counted from the first of that span. */
stoker_status weights_make(resize_axis axis, arena *memory, filter_axis *made, stoker_error *error);

#endif
