/* Hue, saturation and value, for the dtypes that have no kernels. Hue is a share of a turn. */
#ifndef STOKER_TRANSFORM_COLOUR_HSV_H
#define STOKER_TRANSFORM_COLOUR_HSV_H

#include "transform/colour/planes.h"

colour colour_to_hsv(colour rgb);

/* The hue may lie outside the first turn. */
colour colour_from_hsv(colour hsv);

/* Turns the hue by up to half a turn, as torchvision does. */
stoker_status plan_hue(plan *drawn, double turn, stoker_error *error);

#endif
