/* Affine warps, for the operations that draw them. */
#ifndef STOKER_TRANSFORM_GEOMETRY_AFFINE_H
#define STOKER_TRANSFORM_GEOMETRY_AFFINE_H

#include "transform/geometry/warp.h"

/* The arguments of torchvision's functional `affine`. Angles are in degrees. */
typedef struct affine_motion {
    double angle; /* clockwise */
    point shift;
    double scale;
    point shear;
    point centre;
} affine_motion;

/* Keeps the size. The filter is nearest, bilinear or bicubic. */
stoker_status plan_affine(plan *drawn, affine_motion motion, warp_style style, stoker_error *error);

/* As torchvision's functional `rotate`: anticlockwise about the middle, keeping the size. */
stoker_status plan_rotate(plan *drawn, double degrees, warp_style style, stoker_error *error);

#endif
