#include "transform/operation.h"

#include <math.h>

const operation_type *operation_find(const char *name) {
#define LIST_OPERATION(name) &name##_operation,
    static const operation_type *const types[] = {OPERATIONS(LIST_OPERATION)};
    for (size_t index = 0; index < COUNT_OF(types); index++) {
        if (types[index]->name[0] == name[0] && strcmp(types[index]->name, name) == 0) {
            return types[index];
        }
    }
    return NULL;
}

static bool whole_between(double value, double lowest, double highest) {
    return value >= lowest && value <= highest && value == floor(value);
}

static bool suits(char letter, double value) {
    switch (letter) {
    case 's':
        return whole_between(value, 1, LONGEST_SIDE);
    case 'z':
        return whole_between(value, 0, LONGEST_SIDE);
    case 'm':
        return whole_between(value, -LONGEST_SIDE, LONGEST_SIDE);
    case 'b':
        return whole_between(value, 0, 1);
    case 'i':
        return whole_between(value, 0, INTERPOLATION_COUNT - 1);
    case 'e':
        return whole_between(value, 0, PAD_COUNT - 1);
    case 'd':
        return whole_between(value, STOKER_UINT8, STOKER_FLOAT32);
    case 'c':
        return whole_between(value, 0, SCALING_COUNT - 1);
    case 'p':
        return isfinite(value) && value > 0;
    case 'w':
        return isfinite(value) && value >= 0;
    case 'u':
        return value >= 0 && value <= 1;
    default:
        return isfinite(value);
    }
}

stoker_status operation_check(const stoker_operation *operation, stoker_error *error) {
    const operation_type *const type = operation_find(operation->name);
    if (!type) {
        return FAIL(error, STOKER_INVALID, "there is no operation named %.40s", operation->name);
    }
    const size_t letters = strcspn(type->signature, "+");
    const bool repeats = type->signature[letters] == '+';
    if (repeats ? operation->argument_count < letters : operation->argument_count != letters) {
        return FAIL(error, STOKER_INVALID, "%s takes %zu%s arguments, not %zu", type->name, letters,
                    repeats ? " or more" : "", operation->argument_count);
    }
    for (size_t index = 0; index < operation->argument_count; index++) {
        if (!suits(type->signature[MIN(index, letters - 1)], operation->arguments[index])) {
            return FAIL(error, STOKER_INVALID, "argument %zu of %s cannot be %g", index + 1,
                        type->name, operation->arguments[index]);
        }
    }
    return STOKER_OK;
}
