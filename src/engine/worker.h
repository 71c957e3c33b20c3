/* Carries a run of a batch's samples from their sources into the batch. */
#ifndef STOKER_ENGINE_WORKER_H
#define STOKER_ENGINE_WORKER_H

#include "engine/assignment.h"
#include "engine/map.h"
#include "engine/pipeline.h"

enum { LONGEST_RUN = MOST_WAITING };

typedef struct worker {
    pipeline images;
    open_blocks blocks;
    arena stored; /* the bytes read for the samples in hand */
    arena mapped; /* what the map read for them, and gave */
    _Atomic uint64_t surveyed;
} worker;

/* NULL if memory is short. */
worker *worker_create(void);
void worker_destroy(worker *self);

/* Sets the outcome of each slot from `first` up to `end`. */
void worker_run(worker *self, const assignment *work, stoker_batch *batch, size_t first,
                size_t end);

/* Drops whatever refers to the assignment, so that the worker may outlive it. */
void worker_forget(worker *self);

/* Also frees its scratch memory. Its stopwatch can still be read. */
void worker_rest(worker *self);

#endif
