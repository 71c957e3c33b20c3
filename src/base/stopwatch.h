/* Charges a worker's time to the stage that it is in. */
#ifndef STOKER_BASE_STOPWATCH_H
#define STOKER_BASE_STOPWATCH_H

#include "stoker.h"

#include <stdatomic.h>
#include <time.h>

/* One thread runs it; any may read the totals. */
typedef struct stopwatch {
    _Atomic uint64_t total_ns[STOKER_STAGE_COUNT];
    uint64_t since_ns;
    stoker_stage stage;
} stopwatch;

static inline uint64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

/* Starts again after a pause, which is charged to nothing. */
static inline void stopwatch_start(stopwatch *watch, stoker_stage stage) {
    watch->since_ns = monotonic_ns();
    watch->stage = stage;
}

/* Charges the time up to now, whether or not the stage changes. */
static inline void stopwatch_charge(stopwatch *watch) {
    const uint64_t now = monotonic_ns();
    _Atomic uint64_t *const total = &watch->total_ns[watch->stage];
    const uint64_t before = atomic_load_explicit(total, memory_order_relaxed);
    atomic_store_explicit(total, before + now - watch->since_ns, memory_order_relaxed);
    watch->since_ns = now;
}

/* Returns the stage that it left. */
static inline stoker_stage stopwatch_enter(stopwatch *watch, stoker_stage stage) {
    const stoker_stage left = watch->stage;
    if (stage != left) {
        stopwatch_charge(watch);
        watch->stage = stage;
    }
    return left;
}

#endif
