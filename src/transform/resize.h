/* A resize that takes its input in strips, so that a decoder's rows are used while in cache. */
#ifndef STOKER_TRANSFORM_RESIZE_H
#define STOKER_TRANSFORM_RESIZE_H

#include "transform/weights.h"

typedef struct resizer {
    filter_axis across;
    filter_axis down;
    bool nearest;
    stoker_image narrowed; /* every input row, after the horizontal pass */
} resizer;

/* For a step that has been narrowed. */
stoker_status resize_weights(const step *resize, arena *memory, filter_axis *across,
                             filter_axis *down, stoker_error *error);

stoker_status resizer_start(resizer *self, const step *resize, rectangle given, arena *memory,
                            stoker_error *error);
void resizer_push(const resizer *self, const stoker_image *strip, int32_t top);
stoker_status resizer_finish(const resizer *self, arena *memory, stoker_image *result,
                             stoker_error *error);

#endif
