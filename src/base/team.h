/* The parallel loop, for work that its caller waits for. The process has one team of helpers, who
 * start when they are first needed and leave after some idle seconds. */
#ifndef STOKER_BASE_TEAM_H
#define STOKER_BASE_TEAM_H

#include "stoker.h"

enum { TEAM_MOST_THREADS = 1024 };

/* `seat` is below the loop's number of threads, and no two threads have the same one at once, so
 * it can choose scratch memory. */
typedef stoker_status (*team_task)(void *context, size_t part, size_t seat, stoker_error *error);

/* Runs parts 0 to `parts` - 1 on the caller's thread and up to `threads` - 1 helpers; on fewer if
 * the system refuses them. After a failure no part begins, and the lowest part that failed gives
 * the result. Several threads may run loops at once, and so may the child of a fork. */
stoker_status team_run(size_t threads, size_t parts, team_task task, void *context,
                       stoker_error *error);

#endif
