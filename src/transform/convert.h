#ifndef STOKER_TRANSFORM_CONVERT_H
#define STOKER_TRANSFORM_CONVERT_H

#include "transform/plan.h"

/* Does nothing if the plan has that dtype already. */
void plan_convert(plan *drawn, stoker_dtype dtype, scaling scale);

#endif
