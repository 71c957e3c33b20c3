#include "transform/operation.h"

#include <math.h>

/* Rounds half to even, as torchvision does through Python's round(). */
static int32_t centered(int32_t side, int32_t kept) {
    return (int32_t)nearbyint((side - kept) / 2.0);
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    (void)random;
    static const double black = 0;
    const int32_t height = operation_integer(operation, 0);
    const int32_t width = operation_integer(operation, 1);
    const int32_t across = MAX(width - drawn->shape.width, 0);
    const int32_t down = MAX(height - drawn->shape.height, 0);
    const margins added = {across / 2, down / 2, (across + 1) / 2, (down + 1) / 2};
    RETURN_IF_FAILED(plan_pad(drawn, added, PAD_CONSTANT, (channel_numbers){&black, 1}, error));
    plan_crop(drawn, (rectangle){centered(drawn->shape.width, width),
                                 centered(drawn->shape.height, height), width, height});
    return STOKER_OK;
}

/* Arguments: height, width. */
const operation_type center_crop_operation = {"center_crop", "ss", draw};
