/* The operations that a recipe can name. */
#ifndef STOKER_TRANSFORM_OPERATION_H
#define STOKER_TRANSFORM_OPERATION_H

#include "base/numbers.h"
#include "transform/colour/operations.h"
#include "transform/effect/operations.h"
#include "transform/filter/operations.h"
#include "transform/geometry/operations.h"
#include "transform/plan.h"
#include "transform/policy/operations.h"

typedef struct operation_type {
    const char *name;

    /* One letter an argument; a final + lets the last one repeat.
     *   s side, at least 1    z side, or 0     m margin, of either sign    b 0 or 1
     *   n finite number       p positive       w positive or 0             u from 0 to 1
     *   i interpolation       e pad_mode       d dtype                     c scaling */
    const char *signature;

    /* Appends at most STEPS_AN_OPERATION steps. NULL for the operations of tree.c. */
    stoker_status (*draw)(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error);
} operation_type;

/* The commonest come first, as they are searched for each sample. */
/* clang-format off */
#define OPERATIONS(X) \
    X(random_resized_crop) \
    X(horizontal_flip) \
    X(convert) \
    X(channels_first) \
    X(channels_last) \
    X(normalize) \
    X(resize) \
    X(resize_shorter) \
    X(center_crop) \
    X(random_crop) \
    X(vertical_flip) \
    X(pad) \
    X(call) \
    X(sequence) \
    X(sometimes) \
    X(one_of) \
    X(shuffled) \
    X(random_resize) \
    X(shortest_size) \
    X(resize_side) \
    X(scale_jitter) \
    X(letterbox) \
    X(zoom_out) \
    X(random_iou_crop) \
    X(drop_boxes) \
    X(keep_ratio) \
    X(crop_or_pad) \
    X(maybe_to_tensor) \
    X(imitate) \
    POLICY_OPERATIONS(X) \
    COLOUR_OPERATIONS(X) \
    GEOMETRY_OPERATIONS(X) \
    FILTER_OPERATIONS(X) \
    EFFECT_OPERATIONS(X)
/* clang-format on */

#define DECLARE_OPERATION(name) extern const operation_type name##_operation;
OPERATIONS(DECLARE_OPERATION)

/* NULL if there is none of that name. */
const operation_type *operation_find(const char *name);

/* Checks its name and its arguments. */
stoker_status operation_check(const stoker_operation *operation, stoker_error *error);

static inline uint64_t operation_key(const stoker_operation *operation, uint64_t sample_key) {
    return random_derive(sample_key, operation->place);
}

static inline int32_t operation_integer(const stoker_operation *operation, size_t index) {
    return (int32_t)operation->arguments[index];
}

/* Uniform between the two arguments from `index` on. */
static inline double operation_uniform(const stoker_operation *operation, size_t index,
                                       random_stream *random) {
    return random_uniform(random, operation->arguments[index], operation->arguments[index + 1]);
}

/* The arguments from `index` on. */
static inline channel_numbers operation_rest(const stoker_operation *operation, size_t index) {
    return (channel_numbers){operation->arguments + index, operation->argument_count - index};
}

/* The four arguments from `index` on. */
static inline margins operation_margins(const stoker_operation *operation, size_t index) {
    return (margins){operation_integer(operation, index), operation_integer(operation, index + 1),
                     operation_integer(operation, index + 2),
                     operation_integer(operation, index + 3)};
}

#endif
