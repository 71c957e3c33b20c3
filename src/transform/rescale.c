/* Resizes that keep the aspect ratio. They differ in how each library rounds. */
#include "transform/operation.h"

#include <math.h>

static stoker_status plan_shorter(plan *drawn, double new_shorter, double limit,
                                  interpolation filter, stoker_error *error) {
    const bool tall = drawn->shape.width <= drawn->shape.height;
    const double shorter = tall ? drawn->shape.width : drawn->shape.height;
    const double longer = tall ? drawn->shape.height : drawn->shape.width;
    double new_longer = floor(new_shorter * longer / shorter);
    if (new_shorter == 0) {
        new_shorter = floor(limit * shorter / longer);
        new_longer = limit;
    } else if (limit > 0 && new_longer > limit) {
        new_shorter = floor(limit * new_shorter / new_longer);
        new_longer = limit;
    }
    return plan_resize(drawn, tall ? new_shorter : new_longer, tall ? new_longer : new_shorter,
                       filter, error);
}

static stoker_status plan_scale(plan *drawn, double factor, double (*whole)(double),
                                interpolation filter, stoker_error *error) {
    return plan_resize(drawn, whole(drawn->shape.width * factor),
                       whole(drawn->shape.height * factor), filter, error);
}

static double one_of_the_rest(const stoker_operation *operation, size_t first,
                              random_stream *random) {
    return operation->arguments[first + random_below(random, operation->argument_count - first)];
}

static stoker_status draw_shorter(const stoker_operation *operation, random_stream *random,
                                  plan *drawn, stoker_error *error) {
    (void)random;
    return plan_shorter(drawn, operation->arguments[0], operation->arguments[1],
                        (interpolation)operation_integer(operation, 2), error);
}

/* Arguments: the shorter side or 0, the most for the longer side or 0, filter. */
const operation_type resize_shorter_operation = {"resize_shorter", "zzi", draw_shorter};

static stoker_status draw_random(const stoker_operation *operation, random_stream *random,
                                 plan *drawn, stoker_error *error) {
    const double side = operation_uniform(operation, 0, random);
    return plan_shorter(drawn, floor(side), 0, (interpolation)operation_integer(operation, 2),
                        error);
}

/* Arguments: the least shorter side, one past the most, filter. */
const operation_type random_resize_operation = {"random_resize", "ssi", draw_random};

static stoker_status draw_shortest(const stoker_operation *operation, random_stream *random,
                                   plan *drawn, stoker_error *error) {
    const stoker_shape shape = drawn->shape;
    const double limit = operation->arguments[1] > 0 ? operation->arguments[1] : INFINITY;
    const double factor =
        fmin(one_of_the_rest(operation, 2, random) / MIN(shape.width, shape.height),
             limit / MAX(shape.width, shape.height));
    return plan_scale(drawn, factor, floor, (interpolation)operation_integer(operation, 0), error);
}

/* Arguments: filter, the most for the longer side or 0, the shorter sides to choose from. */
const operation_type shortest_size_operation = {"shortest_size", "izs+", draw_shortest};

static stoker_status draw_side(const stoker_operation *operation, random_stream *random,
                               plan *drawn, stoker_error *error) {
    const stoker_shape shape = drawn->shape;
    const int32_t side = operation_integer(operation, 1) ? MAX(shape.width, shape.height)
                                                         : MIN(shape.width, shape.height);
    return plan_scale(drawn, one_of_the_rest(operation, 2, random) / side, nearbyint,
                      (interpolation)operation_integer(operation, 0), error);
}

/* Arguments: filter, whether it is the longer side that is set, the lengths to choose from. */
const operation_type resize_side_operation = {"resize_side", "ibs+", draw_side};

static stoker_status draw_jitter(const stoker_operation *operation, random_stream *random,
                                 plan *drawn, stoker_error *error) {
    const double *const arguments = operation->arguments;
    const double fit = fmin(arguments[0] / drawn->shape.height, arguments[1] / drawn->shape.width);
    return plan_scale(drawn, fit * operation_uniform(operation, 2, random), floor,
                      (interpolation)operation_integer(operation, 4), error);
}

/* Arguments: the height and width to fit, the least and most factor on that, filter. */
const operation_type scale_jitter_operation = {"scale_jitter", "ssppi", draw_jitter};
