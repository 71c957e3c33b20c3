/* The eight symmetries of a square, as flips and a transposition. */
#include "kernel/kernels.h"
#include "transform/operation.h"

static rectangle map_back(const step *self) {
    const rectangle part = self->needed;
    return (rectangle){part.top, part.left, part.height, part.width};
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const stoker_image from = *image;
    const stoker_shape shape = shape_resized(self->to, given.height, given.width);
    RETURN_IF_FAILED(image_allocate(&space->scratch, shape, image, error));
    kernels_get()->warp.transpose(&from, image);
    return STOKER_OK;
}

static stoker_status map_points(const step *self, point *points, size_t count, workspace *space,
                                stoker_error *error) {
    (void)self;
    (void)space;
    (void)error;
    for (size_t index = 0; index < count; index++) {
        points[index] = (point){points[index].y, points[index].x};
    }
    return STOKER_OK;
}

static const step_type transpose_step = {
    .map_back = map_back, .apply = apply, .map_points = map_points};

enum { TRANSPOSES = 1, MIRRORS = 2, UPENDS = 4 };

/* Vertical flips cost nothing, and one before a transposition is a horizontal one after it. */
static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    (void)error;
    const int32_t chosen =
        operation_integer(operation, random_below(random, operation->argument_count));
    if (chosen & MIRRORS) {
        plan_flip(drawn, !(chosen & TRANSPOSES));
    }
    if (chosen & TRANSPOSES) {
        const stoker_shape shape = drawn->shape;
        plan_append(drawn, &transpose_step, shape_resized(shape, shape.height, shape.width))
            ->mirrors = true;
    }
    if (chosen & UPENDS) {
        plan_flip(drawn, false);
    }
    return STOKER_OK;
}

/* Arguments: the symmetries to choose from. Each is a sum of 1 to transpose, 2 to then swap left
 * and right, and 4 to swap top and bottom. */
const operation_type square_symmetry_operation = {"square_symmetry", "z+", draw};
