/* Takes targets forward through a warp that is only known backward. */
#ifndef STOKER_TRANSFORM_GEOMETRY_INVERSE_H
#define STOKER_TRANSFORM_GEOMETRY_INVERSE_H

#include "transform/step.h"

/* Where in the input a finite point of the output comes from. */
typedef point source_function(const step *self, point target);

/* For map_points. No point moves further than `reach` along an axis. Where a warp folds, a point
 * has several places, and gets one of them. */
stoker_status inverse_points(const step *self, source_function *source_of, double reach,
                             point *points, size_t count, const workspace *space,
                             stoker_error *error);

/* For the map_box of a warp that is smooth on the scale of the image: the bounds of all that shows
 * a part of the box, in each fold. */
box inverse_box(const step *self, source_function *source_of, box given);

#endif
