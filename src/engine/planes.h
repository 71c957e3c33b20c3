/* Writing the masks of those boxes that are still in the image. */
#ifndef STOKER_ENGINE_PLANES_H
#define STOKER_ENGINE_PLANES_H

#include "engine/destination.h"
#include "transform/follow.h"

/* An image with a channel for each box or, if `as_bits`, with a bit for each. */
typedef struct box_masks {
    box_list boxes; /* as the transform leaves them */
    bool as_bits;
} box_masks;

stoker_status planes_check(box_masks masks, stoker_shape shape, stoker_error *error);

/* The image has passed the check. */
stoker_status planes_write(box_masks masks, const stoker_image *image, destination where,
                           stoker_error *error);

#endif
