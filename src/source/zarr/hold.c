#include "source/zarr/hold.h"

#include "base/status.h"

enum {
    LINK_BYTES = sizeof(stoker_buffer *),
    FIRST_BYTES = 4 << 10,
    USUAL_BYTES = 4 << 20,
    JOINED_PART_BYTES = 512 << 10,
};

static bool make_room(hold *self, size_t size) {
    const size_t capacity = self->newest ? stoker_buffer_size(self->newest) : 0;
    if (self->newest && size <= capacity - self->used) {
        return true;
    }
    const size_t usual = CLAMP(4 * capacity, FIRST_BYTES, USUAL_BYTES);
    stoker_buffer *const next = stoker_buffer_lend(MAX(LINK_BYTES + size, usual));
    if (next) {
        memcpy(stoker_buffer_data(next), &self->newest, LINK_BYTES);
        self->newest = next;
        self->used = LINK_BYTES;
    }
    return next != NULL;
}

void hold_items(void *context, uint8_t *items, size_t count) {
    hold *const self = context;
    for (stoker_bytes *item = (stoker_bytes *)items; count > 0; count--, item++) {
        self->failed = self->failed || !make_room(self, item->size);
        if (!self->failed && item->size > 0) {
            item->data =
                memcpy(stoker_buffer_data(self->newest) + self->used, item->data, item->size);
            self->used += item->size;
        }
    }
}

void hold_release(hold *self) {
    while (self->newest) {
        stoker_buffer *const buffer = self->newest;
        memcpy(&self->newest, stoker_buffer_data(buffer), LINK_BYTES);
        stoker_buffer_release(buffer);
    }
}

typedef struct joining {
    const stoker_bytes *items;
    const uint64_t *ends;
    size_t count;
    size_t in_part;
    uint8_t *to;
} joining;

static stoker_status join_part(void *context, size_t part, size_t seat, stoker_error *error) {
    (void)seat, (void)error;
    const joining *const job = context;
    const size_t end = MIN((part + 1) * job->in_part, job->count);
    for (size_t index = part * job->in_part; index < end; index++) {
        const stoker_bytes item = job->items[index];
        if (item.size > 0) {
            memcpy(job->to + job->ends[index] - item.size, item.data, item.size);
        }
    }
    return STOKER_OK;
}

stoker_buffer *lend_for_items(const stoker_bytes *items, size_t count, uint64_t *ends) {
    size_t size = 0;
    for (size_t index = 0; index < count; index++) {
        size += items[index].size;
        ends[index] = size;
    }
    return stoker_buffer_lend(size);
}

stoker_status join_items(const grid *array, const stoker_bytes *items, size_t count, size_t threads,
                         const uint64_t *ends, stoker_buffer *joined, stoker_error *error) {
    const size_t in_part = count / (stoker_buffer_size(joined) / JOINED_PART_BYTES + 1) + 1;
    joining job = {items, ends, count, in_part, stoker_buffer_data(joined)};
    return grid_run(array, threads, DIVIDE_UP(count, in_part), join_part, &job, error);
}
