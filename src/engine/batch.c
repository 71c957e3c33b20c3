#include "engine/batch.h"

#include <stdlib.h>

static void free_memory(stoker_batch *batch) {
    free(batch->items);
    free(batch->outcomes);
    free(batch->values);
    free(batch->stacks);
    mixer_release(&batch->mix);
    free(batch);
}

stoker_batch *batch_create(const stoker_item *items, size_t count, size_t field_count) {
    stoker_batch *const batch = calloc(1, sizeof *batch);
    if (!batch) {
        return NULL;
    }
    batch->items = malloc((count + 1) * sizeof *batch->items);
    batch->outcomes = malloc((count + 1) * sizeof *batch->outcomes);
    batch->values = calloc(count * field_count + 1, sizeof *batch->values);
    batch->stacks = calloc(field_count + 1, sizeof *batch->stacks);
    if (!batch->items || !batch->outcomes || !batch->values || !batch->stacks) {
        free_memory(batch);
        return NULL;
    }
    for (size_t slot = 0; slot < count; slot++) {
        batch->items[slot] = items[slot];
    }
    static _Atomic uint64_t created;
    batch->serial = atomic_fetch_add(&created, 1);
    batch->count = count;
    batch->field_count = field_count;
    phase_open(&batch->samples, count);
    atomic_init(&batch->references, 1);
    latch_init(&batch->finished);
    pthread_mutex_init(&batch->lock, NULL);
    return batch;
}

void batch_retain(stoker_batch *batch) {
    atomic_fetch_add(&batch->references, 1);
}

void fetched_release(stoker_fetched fetched) {
    if (fetched.release) {
        fetched.release(fetched.context);
    }
}

void batch_drop(stoker_batch *batch) {
    if (atomic_fetch_sub(&batch->references, 1) != 1) {
        return;
    }
    for (size_t index = 0; index < batch->count * batch->field_count; index++) {
        stoker_buffer_release(batch->values[index].buffer);
    }
    for (size_t field = 0; field < batch->field_count; field++) {
        stoker_buffer_release(batch->stacks[field].value.buffer);
    }
    fetched_release(batch->fetched);
    latch_release(&batch->finished);
    pthread_mutex_destroy(&batch->lock);
    free_memory(batch);
}

void stoker_batch_release(stoker_batch *batch) {
    if (batch) {
        atomic_store(&batch->cancelled, true);
        batch_drop(batch);
    }
}

void batch_finish(stoker_batch *batch) {
    latch_set(&batch->finished);
}

bool stoker_batch_wait(stoker_batch *batch, int32_t timeout_ms) {
    return latch_wait(&batch->finished, timeout_ms);
}

stoker_status stoker_batch_status(const stoker_batch *batch, size_t slot, size_t *field,
                                  stoker_error *error) {
    const slot_outcome *const outcome = &batch->outcomes[slot];
    if (outcome->status != STOKER_OK) {
        *field = outcome->field;
        *error = outcome->error;
    }
    return outcome->status;
}

static stoker_value take(stoker_value *value) {
    const stoker_value taken = *value;
    value->buffer = NULL;
    return taken;
}

stoker_value stoker_batch_take_stack(stoker_batch *batch, size_t field) {
    return take(&batch->stacks[field].value);
}

stoker_value stoker_batch_take_value(stoker_batch *batch, size_t field, size_t slot) {
    return take(&batch->values[field * batch->count + slot]);
}
