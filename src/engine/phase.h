/* The counters by which threads share some parts of a batch's work, without a lock. */
#ifndef STOKER_ENGINE_PHASE_H
#define STOKER_ENGINE_PHASE_H

#include "base/numbers.h"

#include <stdatomic.h>
#include <stdbool.h>

/* All zeros is one that has not been opened. */
typedef struct phase {
    atomic_size_t parts;
    atomic_size_t claimed;
    atomic_size_t unfinished;
} phase;

/* Whoever claims a part sees what was written before this. */
static inline void phase_open(phase *self, size_t parts) {
    atomic_store(&self->unfinished, parts);
    atomic_store(&self->parts, parts);
}

static inline bool phase_has_work(const phase *self) {
    const size_t parts = atomic_load(&self->parts);
    return atomic_load(&self->claimed) < parts;
}

/* Takes up to `most` parts, from *first up to *end. False if there is none. */
static inline bool phase_claim(phase *self, size_t most, size_t *first, size_t *end) {
    const size_t parts = atomic_load(&self->parts);
    /* Counting before it is open would lose parts. */
    *first = parts > 0 ? atomic_fetch_add(&self->claimed, most) : 0;
    *end = MIN(*first + most, parts);
    return *first < parts;
}

/* True for the thread that finishes the last part, which then sees what all others wrote. */
static inline bool phase_finish(phase *self, size_t parts) {
    return atomic_fetch_sub(&self->unfinished, parts) == parts;
}

#endif
