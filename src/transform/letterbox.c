/* The whole image, as large as fits a frame, on a background. */
#include "transform/operation.h"

#include <math.h>

/* The shares of the spare room that lie to the left and above; the two ends draw them at random. */
enum { HEIGHT, WIDTH, FILTER, LEAST_LEFT, MOST_LEFT, LEAST_ABOVE, MOST_ABOVE, GREY, FILL };

/* 114 of 255, for each dtype. */
static const double greys[STOKER_INT32 + 1] = {
    [STOKER_UINT8] = 114, [STOKER_UINT16] = 114 * 257, [STOKER_FLOAT32] = 114 / 255.0};

static int32_t room_before(int32_t spare, const double *shares, random_stream *random) {
    const int32_t least = (int32_t)(spare * shares[0]);
    const int32_t most = MAX((int32_t)(spare * shares[1]), least);
    return random_between(random, least, most);
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const double *const arguments = operation->arguments;
    const stoker_shape shape = drawn->shape;
    const double factor = fmin(arguments[HEIGHT] / shape.height, arguments[WIDTH] / shape.width);
    RETURN_IF_FAILED(plan_resize(drawn, nearbyint(shape.width * factor),
                                 nearbyint(shape.height * factor),
                                 (interpolation)operation_integer(operation, FILTER), error));
    const int32_t across = operation_integer(operation, WIDTH) - drawn->shape.width;
    const int32_t down = operation_integer(operation, HEIGHT) - drawn->shape.height;
    const int32_t left = room_before(across, arguments + LEAST_LEFT, random);
    const int32_t top = room_before(down, arguments + LEAST_ABOVE, random);
    const channel_numbers fill = arguments[GREY] != 0 ? (channel_numbers){&greys[shape.dtype], 1}
                                                      : operation_rest(operation, FILL);
    return plan_pad(drawn, (margins){left, top, across - left, down - top}, PAD_CONSTANT, fill,
                    error);
}

const operation_type letterbox_operation = {"letterbox", "ssiuuuuun+", draw};
