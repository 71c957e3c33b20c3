/* timm's CenterCropOrPad and RandomCropOrPad. */
#include "transform/operation.h"

#include <math.h>
#include <stdlib.h>

enum { HEIGHT, WIDTH, IS_RANDOM, MODE, FILL };

/* How much of what is missing goes before the image. Both are negative for a crop. */
static int32_t leading(int32_t missing, random_stream *random) {
    if (random) {
        const int32_t length = random_between(random, 0, abs(missing));
        return missing < 0 ? -length : length;
    }
    /* Padding rounds down, and cropping rounds half to even. */
    return missing < 0 ? (int32_t)nearbyint(missing / 2.0) : missing / 2;
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    random_stream *const chance = operation_integer(operation, IS_RANDOM) ? random : NULL;
    const int32_t down = operation_integer(operation, HEIGHT) - drawn->shape.height;
    const int32_t across = operation_integer(operation, WIDTH) - drawn->shape.width;
    const int32_t top = leading(down, chance);
    const int32_t left = leading(across, chance);
    return plan_pad(drawn, (margins){left, top, across - left, down - top},
                    (pad_mode)operation_integer(operation, MODE), operation_rest(operation, FILL),
                    error);
}

const operation_type crop_or_pad_operation = {"crop_or_pad", "ssben+", draw};
