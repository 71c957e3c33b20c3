/* What a worker lends to every stage of the sample that it is carrying. */
#ifndef STOKER_BASE_WORKSPACE_H
#define STOKER_BASE_WORKSPACE_H

#include "base/arena.h"
#include "base/status.h"
#include "base/stopwatch.h"

typedef struct workspace {
    arena scratch; /* reset after each value */
    stopwatch watch;
    stoker_hook hook;
    const atomic_bool *cancelled; /* the current batch's flag */
} workspace;

/* Work that can take long asks this now and then, so that closing a loader is quick. */
static inline stoker_status workspace_check(const workspace *space, stoker_error *error) {
    if (space->cancelled && atomic_load_explicit(space->cancelled, memory_order_relaxed)) {
        return FAIL(error, STOKER_CANCELLED, "cancelled");
    }
    return STOKER_OK;
}

/* Runs the hook. Its reply lies in the scratch arena, and replaces the call's image and layout. */
stoker_status workspace_call_hook(workspace *space, stoker_hook_call *call, stoker_error *error);

#endif
