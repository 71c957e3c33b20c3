#include "transform/plan.h"

#include "transform/operation.h"

const step_type *step_type_of(const step *self) {
    static const step_type *const types[STEP_KIND_COUNT] = {
        [STEP_CROP] = &crop_step,       [STEP_FLIP] = &flip_step,
        [STEP_PAD] = &pad_step,         [STEP_RESIZE] = &resize_step,
        [STEP_CONVERT] = &convert_step, [STEP_NORMALIZE] = &normalize_step,
    };
    return types[self->kind];
}

step *plan_append(plan *drawn, step_kind kind, stoker_shape to) {
    step *const added = &drawn->steps[drawn->count++];
    /* Clearing the padding too lets steps be compared as bytes. */
    memset(added, 0, sizeof *added);
    added->kind = kind;
    added->from = drawn->shape;
    added->to = to;
    drawn->shape = to;
    return added;
}

stoker_status plan_draw(plan *drawn, stoker_shape shape, bool channels_first,
                        const stoker_operation *operations, size_t count, uint64_t key,
                        arena *memory, size_t *taken, stoker_error *error) {
    if (shape.width > LONGEST_SIDE || shape.height > LONGEST_SIDE) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the image has a side of over %d pixels",
                    LONGEST_SIDE);
    }
    /* One more step is for the recipe's final conversion. */
    *drawn = (plan){.steps = arena_allocate(memory, count * STEPS_AN_OPERATION + 1, sizeof(step)),
                    .shape = shape,
                    .channels_first = channels_first};
    if (!drawn->steps) {
        return FAIL_NO_MEMORY(error);
    }
    for (*taken = 0; *taken < count; ++*taken) {
        const stoker_operation *const operation = &operations[*taken];
        const operation_type *const type = operation_find(operation->name);
        if (!type->draw) {
            break;
        }
        random_stream random = {operation_key(operation, key), 0};
        RETURN_IF_FAILED(type->draw(operation, &random, drawn, error));
    }
    return STOKER_OK;
}

void plan_narrow(plan *drawn) {
    rectangle needed = shape_rectangle(drawn->shape);
    for (size_t index = drawn->count; index-- > 0;) {
        step *const current = &drawn->steps[index];
        current->needed = needed;
        if (step_type_of(current)->map_back) {
            needed = step_type_of(current)->map_back(current);
        }
    }
    drawn->region = needed;
}

size_t plan_first_working_step(const plan *drawn) {
    size_t index = 0;
    while (index < drawn->count && drawn->steps[index].kind == STEP_CROP) {
        index++;
    }
    return index;
}

stoker_status channel_numbers_check(channel_numbers given, stoker_shape shape, const char *what,
                                    stoker_error *error) {
    if (given.count != 1 && given.count != (size_t)shape.channels) {
        return FAIL(error, STOKER_INVALID, "%s has %zu values, but the image has %d channel%s",
                    what, given.count, shape.channels, shape.channels == 1 ? "" : "s");
    }
    return STOKER_OK;
}
