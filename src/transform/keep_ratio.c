/* timm's ResizeKeepRatio. */
#include "transform/operation.h"

#include <math.h>

enum { HEIGHT, WIDTH, LONGEST, FILTER, BY_AREA, SCALE_CHANCE, SCALE };
enum { ASPECT_CHANCE = SCALE + 2, ASPECT };

static double draw_scale(const stoker_operation *operation, random_stream *random) {
    if (random_uniform(random, 0, 1) >= operation->arguments[SCALE_CHANCE]) {
        return 1;
    }
    const double scale = operation_uniform(operation, SCALE, random);
    return operation_integer(operation, BY_AREA) ? 1 / sqrt(scale) : scale;
}

/* The width gains this factor, and the height loses it. */
static double draw_stretch(const double *arguments, random_stream *random) {
    if (random_uniform(random, 0, 1) >= arguments[ASPECT_CHANCE]) {
        return 1;
    }
    return sqrt(exp(random_uniform(random, log(arguments[ASPECT]), log(arguments[ASPECT + 1]))));
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const double *const arguments = operation->arguments;
    const stoker_shape shape = drawn->shape;
    const double down = shape.height / arguments[HEIGHT];
    const double across = shape.width / arguments[WIDTH];
    const double shrinking =
        fmax(down, across) * arguments[LONGEST] + fmin(down, across) * (1 - arguments[LONGEST]);
    const double scale = draw_scale(operation, random);
    const double stretch = draw_stretch(arguments, random);
    return plan_resize(drawn, nearbyint(shape.width * (scale * stretch) / shrinking),
                       nearbyint(shape.height * (scale / stretch) / shrinking),
                       (interpolation)operation_integer(operation, FILTER), error);
}

/* Arguments: the height and width; from 0 to cover them to 1 to fit inside; the filter; whether the
 * scale is a share of the area, as a crop's is; and twice a probability and a range, for the scale
 * and for the aspect ratio. */
const operation_type keep_ratio_operation = {"keep_ratio", "ssuibuppupp", draw};
