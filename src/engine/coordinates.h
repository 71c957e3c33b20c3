/* Boxes and keypoints, between the arrays that users have and the plan's coordinates. */
#ifndef STOKER_ENGINE_COORDINATES_H
#define STOKER_ENGINE_COORDINATES_H

#include "engine/destination.h"
#include "transform/follow.h"

/* A dense, aligned array, and the image that it describes. */
typedef struct annotation {
    stoker_image stored;
    const stoker_target *options;
    stoker_shape image;
} annotation;

/* Checks the boxes, and clips them to the image. */
stoker_status boxes_read(annotation given, box_list *boxes, arena *memory, stoker_error *error);

stoker_status boxes_write(box_list given, const stoker_target *options, trail taken,
                          destination where, workspace *space, stoker_error *error);

stoker_status keypoints_write(annotation given, trail taken, destination where, workspace *space,
                              stoker_error *error);

#endif
