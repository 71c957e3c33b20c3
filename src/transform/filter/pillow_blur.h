#ifndef STOKER_TRANSFORM_FILTER_PILLOW_BLUR_H
#define STOKER_TRANSFORM_FILTER_PILLOW_BLUR_H

#include "transform/plan.h"

/* Pillow's ImageFilter.GaussianBlur, for a uint8 image and a sigma from 0 to 8. */
stoker_status plan_pillow_blur(plan *drawn, double sigma, stoker_error *error);

#endif
