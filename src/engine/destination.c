#include "engine/destination.h"

#include "base/buffer.h"
#include "base/status.h"

static_assert((int)PARCEL_ALIGNMENT == CACHE_LINE, "crates hold parcels at that alignment");

/* A larger batch leaves the last-level cache before its consumer comes for it. */
enum { LEAST_STREAMED = 16 << 20 };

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

parcel_head parcel_head_for(parcel_kind kind, stoker_value form, size_t payload_size) {
    return (parcel_head){.kind = kind,
                         .shape = form.shape,
                         .item_size = (int32_t)dtype_size(form.shape.dtype),
                         .planar = form.planar,
                         .payload = ROUND_UP(sizeof(parcel_head), PARCEL_ALIGNMENT),
                         .payload_size = payload_size};
}

stoker_status destination_claim_parcel(destination where, stoker_value form,
                                       const parcel_head *planned, parcel_head **head,
                                       stoker_error *error) {
    stoker_batch *const batch = where.batch;
    if (!make_stack(where, form, sizeof(stoker_parcel))) {
        return FAIL_NO_MEMORY(error);
    }
    stoker_buffer *const list = batch->stacks[where.field].value.buffer;
    const size_t size = planned->payload + ROUND_UP(planned->payload_size, PARCEL_ALIGNMENT);
    *head = (parcel_head *)crates_claim(&list->crates, &batch->lock, *where.parcel_memory, size,
                                        batch->count);
    if (!*head) {
        return FAIL(error, STOKER_NO_MEMORY, "out of pinned memory");
    }
    **head = *planned;
    ((stoker_parcel *)stoker_buffer_data(list))[where.slot] =
        (stoker_parcel){*head, form.shape, form.channels_first, form.planar};
    return STOKER_OK;
}

static stoker_status claim_value(destination where, stoker_value form, size_t size,
                                 write_target *target, stoker_error *error) {
    *target = (write_target){.planar = form.planar};
    if (where.parcel_memory) {
        const parcel_head planned = parcel_head_for(PARCEL_FINISHED, form, size);
        parcel_head *head = NULL;
        RETURN_IF_FAILED(destination_claim_parcel(where, form, &planned, &head, error));
        target->start = (uint8_t *)head + head->payload;
        return STOKER_OK;
    }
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

stoker_status destination_claim(destination where, stoker_value form, size_t size,
                                write_target *target, stoker_error *error) {
    clip_room *const room = where.room;
    if (!room) {
        return claim_value(where, form, size, target, error);
    }
    if (!room->whole.start) {
        size_t total = 0;
        if (__builtin_mul_overflow(size, room->frames, &total)) {
            return FAIL_NO_MEMORY(error);
        }
        RETURN_IF_FAILED(claim_value(where, form, total, &room->whole, error));
        room->form = form;
    }
    if (!shape_equal(form.shape, room->form.shape) ||
        form.channels_first != room->form.channels_first) {
        return FAIL(error, STOKER_INVALID,
                    "the transform gave the frames of one clip different shapes; a callable must "
                    "take its random draws from its rng");
    }
    *target = room->whole;
    target->start += room->position * size;
    return STOKER_OK;
}
