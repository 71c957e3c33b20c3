/* A recipe's operations as a tree, whose groups choose among their children. */
#ifndef STOKER_TRANSFORM_TREE_H
#define STOKER_TRANSFORM_TREE_H

#include "transform/operation.h"

typedef struct chosen_operation {
    const operation_type *type;
    const stoker_operation *operation;
} chosen_operation;

/* The leaves that one sample takes, in its order. */
typedef struct route {
    chosen_operation *operations;
    size_t count;
    size_t next;
    uint64_t key;
} route;

/* Routes are chosen only from operations that passed this. */
stoker_status tree_check(const stoker_operation *operations, size_t count, stoker_error *error);

stoker_status tree_choose(const stoker_operation *operations, size_t count, uint64_t key,
                          arena *memory, route *chosen, stoker_error *error);

/* Draws the route's operations up to its end, or up to one that calls the hook. */
stoker_status route_draw(route *chosen, plan *drawn, stoker_error *error);

#endif
