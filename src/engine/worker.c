#include "engine/worker.h"

#include <stdlib.h>

worker *worker_create(void) {
    worker *const self = aligned_alloc(_Alignof(worker), sizeof *self);
    if (self) {
        memset(self, 0, sizeof *self);
    }
    return self;
}

void worker_forget(worker *self) {
    open_blocks_close(&self->blocks);
    writer_forget(&self->images.output);
}

void worker_rest(worker *self) {
    worker_forget(self);
    pipeline_release(&self->images);
    arena_release(&self->stored);
}

void worker_destroy(worker *self) {
    if (self) {
        worker_rest(self);
        free(self);
    }
}

/* Takes a sign and digits, with the white space and byte order mark that editors add. */
static stoker_status parse_integer(stoker_bytes text, int64_t *value, stoker_error *error) {
    char copy[64] = {0};
    if (text.size > 0 && text.size < sizeof copy) {
        memcpy(copy, text.data, text.size);
    }
    const char *const start = strncmp(copy, "\xef\xbb\xbf", 3) == 0 ? copy + 3 : copy;
    char *end = NULL;
    *value = strtoll(start, &end, 10);
    if (end == start || end + strspn(end, " \t\r\n") != copy + text.size || *value == INT64_MAX ||
        *value == INT64_MIN) {
        return FAIL(error, STOKER_BAD_SAMPLE, "it does not hold one integer in decimal digits");
    }
    return STOKER_OK;
}

static stoker_status write_bytes(destination where, const void *data, size_t size,
                                 stoker_error *error) {
    write_target target;
    RETURN_IF_FAILED(destination_claim(where, (stoker_value){0}, size, &target, error));
    if (size > 0) {
        memcpy(target.start, data, size);
    }
    return STOKER_OK;
}

static stoker_status load_field(worker *self, const assignment *work, destination where,
                                stoker_error *error) {
    const stoker_item item = where.batch->items[where.slot];
    const stoker_field *const field = &work->options.fields[where.field];
    const column_reader *const reader =
        &work->readers[item.source * work->options.field_count + where.field];
    stopwatch_enter(&self->images.space.watch, STOKER_STAGE_READ);
    RETURN_IF_FAILED(workspace_check(&self->images.space, error));
    stored_value stored;
    RETURN_IF_FAILED(
        column_fetch(reader, item.sample, &self->blocks, &self->stored, &stored, error));
    if (field->kind == STOKER_FIELD_IMAGE) {
        return pipeline_run(&self->images, &field->recipe, stored, item.key, where, error);
    }
    if (field->kind == STOKER_FIELD_INTEGER) {
        int64_t value = 0;
        RETURN_IF_FAILED(parse_integer(stored.bytes, &value, error));
        return write_bytes(where, &value, sizeof value, error);
    }
    return write_bytes(where, stored.bytes.data, stored.bytes.size, error);
}

static void load_sample(worker *self, const assignment *work, stoker_batch *batch, size_t slot) {
    slot_outcome *const outcome = &batch->outcomes[slot];
    outcome->status = STOKER_OK;
    for (size_t field = 0; field < batch->field_count && outcome->status == STOKER_OK; field++) {
        const destination where = {batch, field, slot, work->pools[field]};
        outcome->field = field;
        outcome->status = load_field(self, work, where, &outcome->error);
        arena_reset(&self->images.space.scratch);
        arena_reset(&self->stored);
    }
}

void worker_run(worker *self, const assignment *work, stoker_batch *batch, size_t first,
                size_t end) {
    workspace *const space = &self->images.space;
    space->hook = work->options.hook;
    space->cancelled = &batch->cancelled;
    stopwatch_start(&space->watch, STOKER_STAGE_READ);
    for (size_t slot = first; slot < end; slot++) {
        load_sample(self, work, batch, slot);
    }
    stopwatch_charge(&space->watch);
}
