#include "transform/operation.h"

#include <math.h>

enum { HEIGHT, WIDTH, LEAST_AREA, MOST_AREA, LEAST_RATIO, MOST_RATIO, FILTER };
enum { ATTEMPTS = 10 };

/* The largest central crop whose ratio of width to height is allowed. */
static rectangle fallback(const double *arguments, stoker_shape shape) {
    const double ratio = (double)shape.width / shape.height;
    double width = shape.width;
    double height = shape.height;
    if (ratio < arguments[LEAST_RATIO]) {
        height = fmax(nearbyint(width / arguments[LEAST_RATIO]), 1);
    } else if (ratio > arguments[MOST_RATIO]) {
        width = fmax(nearbyint(height * arguments[MOST_RATIO]), 1);
    }
    return (rectangle){(shape.width - (int32_t)width) / 2, (shape.height - (int32_t)height) / 2,
                       (int32_t)width, (int32_t)height};
}

static rectangle choose(const double *arguments, stoker_shape shape, random_stream *random) {
    const double whole = (double)shape.width * shape.height;
    const double narrowest = log(arguments[LEAST_RATIO]);
    const double widest = log(arguments[MOST_RATIO]);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const double area =
            whole * random_uniform(random, arguments[LEAST_AREA], arguments[MOST_AREA]);
        const double ratio = exp(random_uniform(random, narrowest, widest));
        const double width = nearbyint(sqrt(area * ratio));
        const double height = nearbyint(sqrt(area / ratio));
        if (width >= 1 && width <= shape.width && height >= 1 && height <= shape.height) {
            const int32_t top = random_between(random, 0, shape.height - (int32_t)height);
            const int32_t left = random_between(random, 0, shape.width - (int32_t)width);
            return (rectangle){left, top, (int32_t)width, (int32_t)height};
        }
    }
    return fallback(arguments, shape);
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    plan_crop(drawn, choose(operation->arguments, drawn->shape, random));
    return plan_resize(drawn, operation->arguments[WIDTH], operation->arguments[HEIGHT],
                       (interpolation)operation_integer(operation, FILTER), error);
}

const operation_type random_resized_crop_operation = {"random_resized_crop", "ssnnppi", draw};
