/* The operations that a recipe can name. */
#ifndef STOKER_TRANSFORM_OPERATION_H
#define STOKER_TRANSFORM_OPERATION_H

#include "base/numbers.h"
#include "transform/plan.h"

typedef struct operation_type {
    const char *name;

    /* One letter an argument; a final + lets the last one repeat.
     *   s side, at least 1    z side, or 0     m margin, of either sign    b 0 or 1
     *   n finite number       p positive       i interpolation             e pad_mode
     *   d dtype               c scaling */
    const char *signature;

    /* Appends at most STEPS_AN_OPERATION steps. NULL for the operation that calls the hook. */
    stoker_status (*draw)(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error);
} operation_type;

#define OPERATIONS(X)                                                                              \
    X(random_resized_crop)                                                                         \
    X(horizontal_flip)                                                                             \
    X(convert)                                                                                     \
    X(channels_first)                                                                              \
    X(normalize)                                                                                   \
    X(resize)                                                                                      \
    X(resize_shorter)                                                                              \
    X(center_crop)                                                                                 \
    X(random_crop)                                                                                 \
    X(vertical_flip)                                                                               \
    X(pad)                                                                                         \
    X(call)

#define DECLARE_OPERATION(name) extern const operation_type name##_operation;
OPERATIONS(DECLARE_OPERATION)

/* NULL if there is none of that name. */
const operation_type *operation_find(const char *name);

/* Plans are drawn only from operations that passed this. */
stoker_status operation_check(const stoker_operation *operation, stoker_error *error);

static inline uint64_t operation_key(const stoker_operation *operation, uint64_t sample_key) {
    return random_derive(sample_key, operation->place);
}

static inline int32_t operation_integer(const stoker_operation *operation, size_t index) {
    return (int32_t)operation->arguments[index];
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
