#include "transform/operation.h"

enum { HEIGHT, WIDTH, PAD_IF_NEEDED, MARGINS, MODE = MARGINS + 4, FILL };

/* A side that is too short gets the whole shortfall at both ends, as in torchvision. */
static void pad_up_to(int32_t wanted, int32_t side, int32_t *before, int32_t *after) {
    const int32_t missing = MAX(wanted - (side + *before + *after), 0);
    *before += missing;
    *after += missing;
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const int32_t height = operation_integer(operation, HEIGHT);
    const int32_t width = operation_integer(operation, WIDTH);
    margins added = operation_margins(operation, MARGINS);
    if (operation_integer(operation, PAD_IF_NEEDED)) {
        pad_up_to(width, drawn->shape.width, &added.left, &added.right);
        pad_up_to(height, drawn->shape.height, &added.top, &added.bottom);
    }
    RETURN_IF_FAILED(plan_pad(drawn, added, (pad_mode)operation_integer(operation, MODE),
                              operation_rest(operation, FILL), error));
    const stoker_shape shape = drawn->shape;
    if (shape.height < height || shape.width < width) {
        return FAIL(error, STOKER_INVALID,
                    "RandomCrop cannot take %dx%d pixels from %dx%d (height x width); pass "
                    "pad_if_needed=True, or resize first",
                    height, width, shape.height, shape.width);
    }
    const int32_t top = random_between(random, 0, shape.height - height);
    const int32_t left = random_between(random, 0, shape.width - width);
    plan_crop(drawn, (rectangle){left, top, width, height});
    return STOKER_OK;
}

const operation_type random_crop_operation = {"random_crop", "ssbmmmmen+", draw};
