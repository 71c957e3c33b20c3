#include "engine/worker.h"

#include <stdlib.h>

/* Enough for a few of a phone's photos, each held twice: as read, and unstuffed. */
enum { MOST_HELD_BYTES = 16 << 20 };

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

/* One field of a run. */
typedef struct errand {
    worker *self;
    const assignment *work;
    stoker_batch *batch;
    size_t field;

    /* Images that wait for a survey, which is quicker for several at once. */
    struct {
        size_t slot;
        pipeline_input input;
    } waiting[LONGEST_RUN];
    size_t waiting_count;
    size_t held_bytes; /* read since the first of them */
} errand;

static stoker_status fetch(errand *task, size_t slot, pipeline_input *input, stoker_error *error) {
    worker *const self = task->self;
    const stoker_item item = task->batch->items[slot];
    const stoker_field *const field = &task->work->options.fields[task->field];
    const assigned_column *const column =
        &task->work->columns[item.source * task->batch->field_count + task->field];
    stopwatch_enter(&self->images.space.watch, STOKER_STAGE_READ);
    RETURN_IF_FAILED(workspace_check(&self->images.space, error));
    *input = (pipeline_input){.place = {column->decoded, item.sample}};
    const cached_image *const cached = column->decoded ? image_cache_find(input->place) : NULL;
    if (cached) {
        input->stored =
            (stored_value){{cached->pixels, shape_bytes(cached->shape)}, true, cached->shape};
        return STOKER_OK;
    }
    RETURN_IF_FAILED(column_fetch(&column->reader, item.sample, &self->blocks, &self->stored,
                                  &input->stored, error));
    task->held_bytes += input->stored.bytes.size;
    if (field->kind == STOKER_FIELD_IMAGE && !input->stored.has_shape) {
        stopwatch_enter(&self->images.space.watch, STOKER_STAGE_SURVEY);
        input->prepared =
            decoder_prepare(&self->images.codecs, input->stored.bytes, field->recipe.decode,
                            column->entry_points, item.sample, &self->stored);
    }
    return STOKER_OK;
}

static stoker_status make_value(const errand *task, size_t slot, pipeline_input input,
                                stoker_error *error) {
    const stoker_field *const field = &task->work->options.fields[task->field];
    const destination where = {task->batch, task->field, slot, task->work->pools[task->field]};
    RETURN_IF_FAILED(workspace_check(&task->self->images.space, error));
    if (field->kind == STOKER_FIELD_IMAGE) {
        return pipeline_run(&task->self->images, &field->recipe, input,
                            task->batch->items[slot].key, where, error);
    }
    if (field->kind == STOKER_FIELD_INTEGER) {
        int64_t value = 0;
        RETURN_IF_FAILED(parse_integer(input.stored.bytes, &value, error));
        return write_bytes(where, &value, sizeof value, error);
    }
    return write_bytes(where, input.stored.bytes.data, input.stored.bytes.size, error);
}

static void finish_slot(const errand *task, size_t slot, pipeline_input input) {
    slot_outcome *const outcome = &task->batch->outcomes[slot];
    outcome->status = make_value(task, slot, input, &outcome->error);
    arena_reset(&task->self->images.space.scratch);
}

static void finish_waiting(errand *task) {
    worker *const self = task->self;
    if (task->waiting_count > 0) {
        stopwatch_enter(&self->images.space.watch, STOKER_STAGE_SURVEY);
        decoder_survey(&self->images.codecs, &self->stored, &self->images.space);
        atomic_fetch_add_explicit(&self->surveyed, task->waiting_count, memory_order_relaxed);
    }
    for (size_t index = 0; index < task->waiting_count; index++) {
        finish_slot(task, task->waiting[index].slot, task->waiting[index].input);
    }
    task->waiting_count = 0;
    task->held_bytes = 0;
    arena_reset(&self->stored);
}

static void load_slot(errand *task, size_t slot) {
    slot_outcome *const outcome = &task->batch->outcomes[slot];
    pipeline_input input;
    outcome->field = task->field;
    outcome->status = fetch(task, slot, &input, &outcome->error);
    if (outcome->status == STOKER_OK && input.prepared &&
        input.prepared->state == SCAN_UNSURVEYED) {
        task->waiting[task->waiting_count].slot = slot;
        task->waiting[task->waiting_count++].input = input;
    } else if (outcome->status == STOKER_OK) {
        finish_slot(task, slot, input);
    }
    if (task->waiting_count == 0 || task->held_bytes >= MOST_HELD_BYTES) {
        finish_waiting(task);
    }
}

void worker_run(worker *self, const assignment *work, stoker_batch *batch, size_t first,
                size_t end) {
    workspace *const space = &self->images.space;
    space->hook = work->options.hook;
    space->cancelled = &batch->cancelled;
    stopwatch_start(&space->watch, STOKER_STAGE_READ);
    for (size_t slot = first; slot < end; slot++) {
        batch->outcomes[slot].status = STOKER_OK;
    }
    errand task = {.self = self, .work = work, .batch = batch};
    for (; task.field < batch->field_count; task.field++) {
        for (size_t slot = first; slot < end; slot++) {
            if (batch->outcomes[slot].status == STOKER_OK) {
                load_slot(&task, slot);
            }
        }
        finish_waiting(&task);
    }
    stopwatch_charge(&space->watch);
}
