/* The two-dimensional convolution. Its cost is an addition for each weight that is not zero, and a
 * multiplication for each different one. */
#ifndef STOKER_TRANSFORM_FILTER_CONVOLUTION_H
#define STOKER_TRANSFORM_FILTER_CONVOLUTION_H

#include "transform/filter/lines.h"

/* Pillow's filters keep the outermost pixels, and its enhancers then blend. */
typedef enum blending { BLEND_NONE, BLEND_TO_FILTERED, BLEND_FROM_FILTERED } blending;

typedef struct convolution {
    float *weights; /* a square, row after row, laid over the image without being turned */
    int32_t side;   /* odd, and at most LARGEST_WINDOW */
    blending blend; /* only with a side of 3 */
    double factor;  /* of the blend */
} convolution;

/* A square of zeros, in the plan's memory. */
stoker_status convolution_start(convolution *self, int32_t side, const plan *drawn,
                                stoker_error *error);

/* It spoils the weights. Edges are mirrored without being repeated. A float image is kept from 0 to
 * 1 if there is a blend or a negative weight. */
stoker_status plan_convolution(plan *drawn, convolution given, stoker_error *error);

#endif
