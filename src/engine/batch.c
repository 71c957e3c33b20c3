#include "engine/batch.h"

#include "base/status.h"
#include "base/stopwatch.h"

#include <stdlib.h>

/* A larger batch leaves the last-level cache before its consumer comes for it. */
enum { LEAST_STREAMED = 16 << 20 };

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
    batch->count = count;
    batch->field_count = field_count;
    phase_open(&batch->samples, count);
    atomic_init(&batch->references, 1);

    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&batch->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&batch->lock, NULL);
    return batch;
}

void batch_retain(stoker_batch *batch) {
    atomic_fetch_add(&batch->references, 1);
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
    pthread_cond_destroy(&batch->changed);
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
    pthread_mutex_lock(&batch->lock);
    batch->finished = true;
    pthread_cond_broadcast(&batch->changed);
    pthread_mutex_unlock(&batch->lock);
}

bool stoker_batch_wait(stoker_batch *batch, int32_t timeout_ms) {
    const uint64_t deadline_ns = monotonic_ns() + (uint64_t)MAX(timeout_ms, 0) * 1000000;
    const struct timespec deadline = {(time_t)(deadline_ns / 1000000000),
                                      (long)(deadline_ns % 1000000000)};
    pthread_mutex_lock(&batch->lock);
    for (int gave_up = timeout_ms == 0; !batch->finished && !gave_up;) {
        gave_up = timeout_ms < 0 ? pthread_cond_wait(&batch->changed, &batch->lock)
                                 : pthread_cond_timedwait(&batch->changed, &batch->lock, &deadline);
    }
    const bool finished = batch->finished;
    pthread_mutex_unlock(&batch->lock);
    return finished;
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

/* False if memory is short. */
static bool make_stack(destination where, stoker_value form, size_t size) {
    batch_stack *const stack = &where.batch->stacks[where.field];
    if (atomic_load(&stack->made)) {
        return true;
    }
    pthread_mutex_lock(&where.batch->lock);
    size_t total = 0;
    if (!atomic_load(&stack->made) && !__builtin_mul_overflow(size, where.batch->count, &total)) {
        stack->value = form;
        stack->value.buffer = pool_lend(where.buffers, total);
        stack->part_size = size;
        atomic_store(&stack->made, stack->value.buffer != NULL);
    }
    pthread_mutex_unlock(&where.batch->lock);
    return atomic_load(&stack->made);
}

stoker_status destination_claim(destination where, stoker_value form, size_t size,
                                write_target *target, stoker_error *error) {
    *target = (write_target){.planar = form.planar};
    if (where.buffers) {
        if (!make_stack(where, form, size)) {
            return FAIL_NO_MEMORY(error);
        }
        const batch_stack *const stack = &where.batch->stacks[where.field];
        if (stack->part_size == size && shape_equal(stack->value.shape, form.shape) &&
            stack->value.channels_first == form.channels_first) {
            target->start = stoker_buffer_data(stack->value.buffer) + where.slot * size;
            target->streaming = size * where.batch->count >= LEAST_STREAMED;
            return STOKER_OK;
        }
    }
    form.buffer = buffer_create(size);
    if (!form.buffer) {
        return FAIL_NO_MEMORY(error);
    }
    where.batch->values[where.field * where.batch->count + where.slot] = form;
    target->start = stoker_buffer_data(form.buffer);
    return STOKER_OK;
}
