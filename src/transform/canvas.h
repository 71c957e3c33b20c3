/* Takes pixels through a plan's steps. */
#ifndef STOKER_TRANSFORM_CANVAS_H
#define STOKER_TRANSFORM_CANVAS_H

#include "transform/plan.h"

/* An image between steps. Maps of levels pile up, so that any run of them costs one pass. */
typedef struct canvas {
    stoker_image image;
    uint8_t *maps; /* LEVELS a channel, yet to be applied; or NULL */
} canvas;

/* Applies the steps from `first` up to `end` of a narrowed plan, to what the first is given. */
stoker_status canvas_run(canvas *self, const plan *drawn, size_t first, size_t end,
                         stoker_error *error);

/* Applies the maps, if there are any. */
stoker_status canvas_settle(canvas *self, arena *memory, stoker_error *error);

#endif
