/* One submitted batch: its items, its results, and the counters by which workers share it. */
#ifndef STOKER_ENGINE_BATCH_H
#define STOKER_ENGINE_BATCH_H

#include "base/latch.h"
#include "engine/mixer.h"
#include "engine/phase.h"

#include <pthread.h>
#include <stdatomic.h>

/* The buffer that a field's values share. The first value to arrive gives it its form. */
typedef struct batch_stack {
    atomic_bool made;
    stoker_value value;
    size_t part_size;
    uint32_t frames; /* as in its stoker_stack */
    bool to_mix;
} batch_stack;

typedef struct slot_outcome {
    stoker_status status;
    size_t field;
    stoker_error error;
} slot_outcome;

struct stoker_batch {
    uint64_t serial; /* no other batch of the process has it */
    size_t count;
    size_t field_count;
    stoker_item *items;
    stoker_fetched fetched;
    slot_outcome *outcomes; /* a slot's entries belong to the worker that claimed it */
    stoker_value *values;   /* values[field * count + slot] */
    batch_stack *stacks;

    phase samples;
    phase stripes; /* of the mixer; opened after the last sample, if at all */
    mixer mix;
    bool mixed;

    atomic_size_t references;
    atomic_bool cancelled;

    pthread_mutex_t lock; /* for making a stack or a crate */
    latch finished;

    struct stoker_batch *next; /* in the engine's queue, under the engine's lock */
};

/* With one reference. NULL if memory is short. */
stoker_batch *batch_create(const stoker_item *items, size_t count, size_t field_count);
void batch_retain(stoker_batch *batch);
void batch_drop(stoker_batch *batch);
void batch_finish(stoker_batch *batch);

void fetched_release(stoker_fetched fetched);

/* NULL if the batch brought no values. */
static inline const stoker_bytes *batch_fetched(const stoker_batch *batch, size_t field,
                                                size_t slot) {
    return batch->fetched.values ? &batch->fetched.values[field * batch->count + slot] : NULL;
}

/* Empty if the batch brought none for this value. */
static inline stoker_bytes batch_record(const stoker_batch *batch, size_t field, size_t slot) {
    const stoker_bytes *const records = batch->fetched.records;
    const size_t index = field * batch->count + slot;
    return records && records[index].data ? records[index] : (stoker_bytes){NULL, 0};
}

#endif
