#include "transform/filter/separable.h"

enum { WIDTH, HEIGHT, SIGMA };

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const double sigma = operation_uniform(operation, SIGMA, random);
    profile axes[2];
    for (size_t axis = WIDTH; axis <= HEIGHT; axis++) {
        const int32_t side = operation_integer(operation, axis);
        RETURN_IF_FAILED(window_check(side, error));
        profile_gaussian(&axes[axis], sigma, side / 2, drawn->shape.dtype);
    }
    return plan_separable(drawn, &axes[WIDTH], &axes[HEIGHT], error);
}

/* The window's width and height, and the least and the most sigma. */
const operation_type gaussian_blur_operation = {"gaussian_blur", "sspp", draw};
