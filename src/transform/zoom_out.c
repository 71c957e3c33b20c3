/* SSD's zoom out: the image at a random place on a larger canvas. */
#include "transform/operation.h"

enum { LEAST_SIDE, MOST_SIDE, FILL };

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const stoker_shape shape = drawn->shape;
    const double factor = operation_uniform(operation, LEAST_SIDE, random);
    if (factor < 1 || factor * MAX(shape.width, shape.height) > LONGEST_SIDE) {
        return FAIL(error, STOKER_INVALID, "RandomZoomOut cannot grow %dx%d pixels by %g",
                    shape.height, shape.width, factor);
    }
    const int32_t across = (int32_t)(shape.width * factor) - shape.width;
    const int32_t down = (int32_t)(shape.height * factor) - shape.height;
    const int32_t left = (int32_t)random_uniform(random, 0, across);
    const int32_t top = (int32_t)random_uniform(random, 0, down);
    return plan_pad(drawn, (margins){left, top, across - left, down - top}, PAD_CONSTANT,
                    operation_rest(operation, FILL), error);
}

const operation_type zoom_out_operation = {"zoom_out", "ppn+", draw};
