/* torchvision's functional changes of colour, for the operations that draw them. */
#ifndef STOKER_TRANSFORM_COLOUR_ADJUST_H
#define STOKER_TRANSFORM_COLOUR_ADJUST_H

#include "transform/plan.h"

stoker_status plan_brightness(plan *drawn, double factor, stoker_error *error);
stoker_status plan_contrast(plan *drawn, double factor, stoker_error *error);
stoker_status plan_saturation(plan *drawn, double factor, stoker_error *error);
stoker_status plan_posterize(plan *drawn, int32_t bits, stoker_error *error);

/* The threshold is a level of the image's dtype. */
stoker_status plan_solarize(plan *drawn, double threshold, stoker_error *error);
stoker_status plan_invert(plan *drawn, stoker_error *error);
stoker_status plan_autocontrast(plan *drawn, stoker_error *error);
stoker_status plan_equalize(plan *drawn, stoker_error *error);

#endif
