#include "transform/operation.h"

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    (void)random;
    const int32_t version = operation_integer(operation, 0);
    if (version > IMITATING_PILLOW_13) {
        return FAIL(error, STOKER_INVALID, "torchvision's transforms have no version %d", version);
    }
    drawn->imitating = (imitation)version;
    return STOKER_OK;
}

/* Only marks the plan: up to the next one, operations stand for torchvision's own instances.
 * Arguments: an `imitation`. */
const operation_type imitate_operation = {"imitate", "z", draw};
