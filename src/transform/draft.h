/* Lets a plan that starts by shrinking the image start from a smaller decode of it. */
#ifndef STOKER_TRANSFORM_DRAFT_H
#define STOKER_TRANSFORM_DRAFT_H

#include "transform/plan.h"

/* The most of 1, 2, 4 and 8 that leaves the plan's leading resize twice its output. */
int32_t draft_factor(const plan *drawn);

/* Rewrites the plan for an input of this shape, smaller by that factor. The image begins the
 * margins, fractions of a pixel, inside it. */
void draft_plan(plan *drawn, stoker_shape smaller, int32_t factor, double left_margin,
                double top_margin);

#endif
