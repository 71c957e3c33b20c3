#include "transform/tree.h"

/* Takes all of its children. */
const operation_type sequence_operation = {"sequence", "", NULL};

/* Takes all of its children or none. Arguments: the probability. */
const operation_type sometimes_operation = {"sometimes", "u", NULL};

/* Takes one child. Arguments: a weight for each. */
const operation_type one_of_operation = {"one_of", "w+", NULL};

/* Takes all of its children, in a random order. */
const operation_type shuffled_operation = {"shuffled", "", NULL};

/* Arguments: which of the hook's callables. */
const operation_type call_operation = {"call", "z", NULL};

static bool is_group(const operation_type *type) {
    return !type->draw && type != &call_operation;
}

static const stoker_operation *after(const stoker_operation *operation) {
    return operation + 1 + operation->nested;
}

static size_t count_children(const stoker_operation *group) {
    size_t children = 0;
    for (const stoker_operation *child = group + 1; child < after(group); child = after(child)) {
        children++;
    }
    return children;
}

static double total_weight(const stoker_operation *group) {
    double total = 0;
    for (size_t child = 0; child < group->argument_count; child++) {
        total += group->arguments[child];
    }
    return total;
}

static stoker_status check_siblings(const stoker_operation *operations, size_t count, int depth,
                                    stoker_error *error) {
    if (depth > STOKER_MAX_NESTING) {
        return FAIL(error, STOKER_INVALID, "transforms are nested over %d deep",
                    STOKER_MAX_NESTING);
    }
    for (size_t index = 0; index < count; index += 1 + operations[index].nested) {
        const stoker_operation *const operation = &operations[index];
        RETURN_IF_FAILED(operation_check(operation, error));
        const operation_type *const type = operation_find(operation->name);
        if (operation->nested > (is_group(type) ? count - index - 1 : 0)) {
            return FAIL(error, STOKER_INVALID, "%s cannot hold %zu operations here", type->name,
                        operation->nested);
        }
        if (operation->nested > 0) {
            RETURN_IF_FAILED(check_siblings(operation + 1, operation->nested, depth + 1, error));
        }
        if (type == &one_of_operation && (count_children(operation) != operation->argument_count ||
                                          !(total_weight(operation) > 0))) {
            return FAIL(error, STOKER_INVALID, "one_of needs a weight a child, and one above 0");
        }
    }
    return STOKER_OK;
}

stoker_status tree_check(const stoker_operation *operations, size_t count, stoker_error *error) {
    return check_siblings(operations, count, 0, error);
}

static const stoker_operation *pick(const stoker_operation *group, random_stream *random) {
    double left = random_uniform(random, 0, total_weight(group));
    const stoker_operation *child = group + 1;
    const stoker_operation *picked = child;
    for (size_t index = 0; index < group->argument_count && left >= 0; index++) {
        /* Rounding must not lead to a child without weight. */
        picked = group->arguments[index] > 0 ? child : picked;
        left -= group->arguments[index];
        child = after(child);
    }
    return picked;
}

static bool visit(const stoker_operation *operation, route *chosen, arena *memory);

static bool visit_shuffled(const stoker_operation *group, random_stream *random, route *chosen,
                           arena *memory) {
    const size_t count = count_children(group);
    size_t *const offsets = arena_allocate(memory, count + 1, sizeof *offsets);
    bool fits = offsets != NULL;
    const stoker_operation *child = group + 1;
    for (size_t index = 0; fits && index < count; index++, child = after(child)) {
        const size_t other = random_below(random, index + 1);
        offsets[index] = other < index ? offsets[other] : 0;
        offsets[other] = (size_t)(child - group);
    }
    for (size_t index = 0; fits && index < count; index++) {
        fits = visit(group + offsets[index], chosen, memory);
    }
    return fits;
}

static bool visit_all(const stoker_operation *first, size_t count, route *chosen, arena *memory) {
    bool fits = true;
    for (size_t index = 0; fits && index < count; index += 1 + first[index].nested) {
        fits = visit(&first[index], chosen, memory);
    }
    return fits;
}

/* False if memory is short. */
static bool visit(const stoker_operation *operation, route *chosen, arena *memory) {
    const operation_type *const type = operation_find(operation->name);
    if (!is_group(type)) {
        chosen->operations[chosen->count++] = (chosen_operation){type, operation};
        return true;
    }
    random_stream random = {operation_key(operation, chosen->key), 0};
    if (type == &one_of_operation) {
        return visit(pick(operation, &random), chosen, memory);
    }
    if (type == &shuffled_operation) {
        return visit_shuffled(operation, &random, chosen, memory);
    }
    if (type == &sometimes_operation && random_uniform(&random, 0, 1) >= operation->arguments[0]) {
        return true;
    }
    return visit_all(operation + 1, operation->nested, chosen, memory);
}

stoker_status tree_choose(const stoker_operation *operations, size_t count, uint64_t key,
                          arena *memory, route *chosen, stoker_error *error) {
    *chosen = (route){.operations = arena_allocate(memory, count + 1, sizeof(chosen_operation)),
                      .key = key};
    const bool fits = chosen->operations && visit_all(operations, count, chosen, memory);
    return fits ? STOKER_OK : FAIL_NO_MEMORY(error);
}

stoker_status route_draw(route *chosen, plan *drawn, stoker_error *error) {
    for (; chosen->next < chosen->count; chosen->next++) {
        const chosen_operation current = chosen->operations[chosen->next];
        if (!current.type->draw) {
            break;
        }
        size_t added = drawn->count;
        random_stream random = {operation_key(current.operation, chosen->key), 0};
        RETURN_IF_FAILED(current.type->draw(current.operation, &random, drawn, error));
        for (; added < drawn->count; added++) {
            drawn->steps[added].mask_fill = &current.operation->mask_fill;
        }
    }
    return STOKER_OK;
}
