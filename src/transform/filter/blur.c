/* The Gaussian and the box. */
#include "transform/filter/separable.h"

#include <math.h>

enum { WIDTH, HEIGHT, SIGMA };

static stoker_status draw_gaussian(const stoker_operation *operation, random_stream *random,
                                   plan *drawn, stoker_error *error) {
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
const operation_type gaussian_blur_operation = {"gaussian_blur", "sspp", draw_gaussian};

static stoker_status draw_box(const stoker_operation *operation, random_stream *random, plan *drawn,
                              stoker_error *error) {
    int32_t side;
    RETURN_IF_FAILED(window_draw(operation, 0, random, &side, error));
    profile flat;
    profile_gaussian(&flat, INFINITY, side / 2, drawn->shape.dtype);
    return plan_separable(drawn, &flat, &flat, error);
}

/* The least and the most side of the window. */
const operation_type box_blur_operation = {"box_blur", "ss", draw_box};
