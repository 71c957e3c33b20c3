/* Drops small boxes, and leaves the pixels alone. */
#include "transform/follow.h"
#include "transform/operation.h"

enum { LEAST_SIDE, LEAST_AREA };

static box map_box(const step *self, box given) {
    const double *const least = self->parameters;
    const double width = given.right - given.left;
    const double height = given.bottom - given.top;
    const bool kept =
        MIN(width, height) >= least[LEAST_SIDE] && width * height >= least[LEAST_AREA];
    return kept ? given : DROPPED_BOX;
}

static const step_type drop_boxes_step = {.map_box = map_box};

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    (void)random;
    (void)error;
    plan_append(drawn, &drop_boxes_step, drawn->shape)->parameters = operation->arguments;
    return STOKER_OK;
}

const operation_type drop_boxes_operation = {"drop_boxes", "ww", draw};
