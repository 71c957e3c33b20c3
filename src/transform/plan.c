#include "transform/plan.h"

#include <string.h>

stoker_status plan_start(plan *drawn, stoker_shape shape, size_t operations, workspace *space,
                         stoker_error *error) {
    if (shape.width > LONGEST_SIDE || shape.height > LONGEST_SIDE) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the image has a side of over %d pixels",
                    LONGEST_SIDE);
    }
    const size_t room = operations * STEPS_AN_OPERATION + 1;
    *drawn = (plan){.steps = arena_allocate(&space->scratch, room, sizeof(step)),
                    .shape = shape,
                    .space = space};
    return drawn->steps ? STOKER_OK : FAIL_NO_MEMORY(error);
}

void plan_resume(plan *drawn, stoker_shape shape, bool channels_first) {
    drawn->steps += drawn->count;
    drawn->earlier += drawn->count;
    drawn->count = 0;
    drawn->shape = shape;
    drawn->channels_first = channels_first;
}

step *plan_append(plan *drawn, const step_type *type, stoker_shape to) {
    step *const added = &drawn->steps[drawn->count++];
    /* Clearing the padding too lets steps be compared as bytes. */
    memset(added, 0, sizeof *added);
    added->type = type;
    added->from = drawn->shape;
    added->to = to;
    drawn->shape = to;
    return added;
}

stoker_status plan_append_with(plan *drawn, const step_type *type, stoker_shape to,
                               const void *parameters, size_t size, stoker_error *error) {
    void *const copy = arena_allocate(&drawn->space->scratch, size, 1);
    if (!copy) {
        return FAIL_NO_MEMORY(error);
    }
    plan_append(drawn, type, to)->parameters = memcpy(copy, parameters, size);
    return STOKER_OK;
}

void plan_narrow(plan *drawn, rectangle needed) {
    for (size_t index = drawn->count; index-- > 0;) {
        step *const current = &drawn->steps[index];
        current->needed = needed;
        if (current->type->map_back) {
            needed = current->type->map_back(current);
        }
    }
    drawn->region = needed;
}

size_t plan_first_working_step(const plan *drawn) {
    size_t index = 0;
    while (index < drawn->count && drawn->steps[index].type == &crop_step) {
        index++;
    }
    return index;
}
