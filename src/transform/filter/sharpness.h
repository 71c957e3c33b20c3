#ifndef STOKER_TRANSFORM_FILTER_SHARPNESS_H
#define STOKER_TRANSFORM_FILTER_SHARPNESS_H

#include "transform/plan.h"

/* torchvision's functional `adjust_sharpness`. */
stoker_status plan_sharpness(plan *drawn, double factor, stoker_error *error);

#endif
