#include "kernel/kernels.h"
#include "transform/operation.h"

static rectangle map_back(const step *self) {
    rectangle part = self->needed;
    if (self->flip.horizontal) {
        part.left = self->from.width - part.left - part.width;
    } else {
        part.top = self->from.height - part.top - part.height;
    }
    return part;
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    arena *const memory = &space->scratch;
    if (!self->flip.horizontal) {
        image->pixels = image_row(image, given.height - 1);
        image->stride = -image->stride;
        return STOKER_OK;
    }
    const stoker_image from = *image;
    RETURN_IF_FAILED(image_allocate(memory, from.shape, image, error));
    (from.shape.dtype == STOKER_UINT8 ? kernels_get()->mirror : mirror_c)(&from, image);
    return STOKER_OK;
}

static stoker_status map_points(const step *self, point *points, size_t count, workspace *space,
                                stoker_error *error) {
    (void)space;
    (void)error;
    for (size_t index = 0; index < count; index++) {
        if (self->flip.horizontal) {
            points[index].x = self->from.width - points[index].x;
        } else {
            points[index].y = self->from.height - points[index].y;
        }
    }
    return STOKER_OK;
}

const step_type flip_step = {.map_back = map_back, .apply = apply, .map_points = map_points};

void plan_flip(plan *drawn, bool horizontal) {
    step *const added = plan_append(drawn, &flip_step, drawn->shape);
    added->flip.horizontal = horizontal;
    added->mirrors = true;
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          bool horizontal) {
    if (random_uniform(random, 0, 1) < operation->arguments[0]) {
        plan_flip(drawn, horizontal);
    }
    return STOKER_OK;
}

static stoker_status draw_horizontal(const stoker_operation *operation, random_stream *random,
                                     plan *drawn, stoker_error *error) {
    (void)error;
    return draw(operation, random, drawn, true);
}

static stoker_status draw_vertical(const stoker_operation *operation, random_stream *random,
                                   plan *drawn, stoker_error *error) {
    (void)error;
    return draw(operation, random, drawn, false);
}

/* Arguments: the probability. */
const operation_type horizontal_flip_operation = {"horizontal_flip", "n", draw_horizontal};
const operation_type vertical_flip_operation = {"vertical_flip", "n", draw_vertical};
