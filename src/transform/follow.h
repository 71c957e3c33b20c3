/* Takes masks, boxes and keypoints wherever an image's steps took its pixels. */
#ifndef STOKER_TRANSFORM_FOLLOW_H
#define STOKER_TRANSFORM_FOLLOW_H

#include "transform/plan.h"

#include <math.h>

/* All the steps that an image took. */
typedef struct trail {
    const step *steps;
    size_t count;
    stoker_shape to;
    bool channels_first;
} trail;

static inline trail plan_trail(const plan *drawn) {
    return (trail){drawn->steps - drawn->earlier, drawn->earlier + drawn->count, drawn->shape,
                   drawn->channels_first};
}

#define DROPPED_BOX ((box){NAN, NAN, NAN, NAN})

/* The part of a box that lies in an image; dropped if that has no area. */
box box_clip(box given, stoker_shape shape);

/* Makes a moved copy of the boxes, in the scratch arena. */
stoker_status follow_boxes(trail taken, box_list given, box_list *moved, workspace *space,
                           stoker_error *error);

/* Moves finite points in place, and sets `gone` for those that leave the image on the way. */
stoker_status follow_points(trail taken, point *points, bool *gone, size_t count, workspace *space,
                            stoker_error *error);

bool trail_mirrors(trail taken);

/* The plan for a mask of the size that the image had. Unless it is `filled` as the steps ask, it
 * gets 0 wherever the image gets a fill. */
stoker_status follow_with_mask(trail taken, stoker_shape mask, bool filled, plan *drawn,
                               workspace *space, stoker_error *error);

#endif
