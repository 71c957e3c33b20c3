#include "engine/worker.h"

#include "engine/clip.h"
#include "engine/family.h"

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
    arena_release(&self->mapped);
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

static stoker_status make_value(const errand *task, size_t slot, picture_input input,
                                stoker_error *error) {
    const stoker_field *const field = &task->work->options.fields[task->field];
    const stoker_field_kind kind = field->kind;
    const destination where = errand_destination(task, task->field, slot);
    RETURN_IF_FAILED(workspace_check(&task->self->images.space, error));
    if (kind == STOKER_FIELD_IMAGE) {
        return (field->frames ? clip_run : family_run)(task, slot, input, error);
    }
    const bool is_int64 = input.stored.has_shape && input.stored.bytes.size == sizeof(int64_t);
    if (kind == STOKER_FIELD_INTEGER && !is_int64) {
        int64_t value = 0;
        RETURN_IF_FAILED(parse_integer(input.stored.bytes, &value, error));
        return write_bytes(where, &value, sizeof value, error);
    }
    return write_bytes(where, input.stored.bytes.data, input.stored.bytes.size, error);
}

static void finish_slot(const errand *task, size_t slot, picture_input input) {
    slot_outcome *const outcome = &task->batch->outcomes[slot];
    outcome->status = make_value(task, slot, input, &outcome->error);
    arena_reset(&task->self->images.space.scratch);
}

/* Images that wait for a survey, which is quicker for several at once. */
typedef struct waiting_room {
    struct {
        size_t slot;
        picture_input input;
    } images[LONGEST_RUN];
    size_t count;
    size_t held_bytes; /* read since the first of them */
} waiting_room;

static void finish_waiting(const errand *task, waiting_room *waiting) {
    if (waiting->count > 0) {
        errand_survey(task, waiting->count);
    }
    for (size_t index = 0; index < waiting->count; index++) {
        finish_slot(task, waiting->images[index].slot, waiting->images[index].input);
    }
    waiting->count = 0;
    waiting->held_bytes = 0;
    arena_reset(&task->self->stored);
}

static void load_slot(const errand *task, waiting_room *waiting, size_t slot) {
    slot_outcome *const outcome = &task->batch->outcomes[slot];
    picture_input input = {0};
    outcome->field = task->field;
    outcome->status = errand_fetch(task, task->field, slot, &input, &outcome->error);
    waiting->held_bytes += input.stored.bytes.size;
    if (outcome->status == STOKER_OK && picture_awaits_survey(input)) {
        waiting->images[waiting->count].slot = slot;
        waiting->images[waiting->count++].input = input;
    } else if (outcome->status == STOKER_OK) {
        finish_slot(task, slot, input);
    }
    if (waiting->count == 0 || waiting->held_bytes >= MOST_HELD_BYTES) {
        finish_waiting(task, waiting);
    }
}

static void load_fields(errand task, size_t first, size_t end) {
    waiting_room waiting = {0};
    for (; task.field < task.batch->field_count; task.field++) {
        const stoker_field *const field = &task.work->options.fields[task.field];
        if (field_has_leader(field) || field->input) {
            continue;
        }
        for (size_t slot = first; slot < end; slot++) {
            if (task.batch->outcomes[slot].status == STOKER_OK) {
                load_slot(&task, &waiting, slot);
            }
        }
        finish_waiting(&task, &waiting);
    }
}

static void map_and_load(errand task, size_t first, size_t end) {
    worker *const self = task.self;
    const map_job job = {task.work, task.batch, &self->images.space, &self->blocks, &self->mapped};
    for (size_t start = first; start < end; start = task.mapped.end) {
        task.mapped = map_run(&job, start, end);
        load_fields(task, start, task.mapped.end);
        arena_reset(&self->mapped);
    }
}

void worker_run(worker *self, const assignment *work, stoker_batch *batch, size_t first,
                size_t end) {
    workspace *const space = &self->images.space;
    space->hook = work->options.hook;
    space->cancelled = &batch->cancelled;
    self->blocks.round = batch->serial;
    stopwatch_start(&space->watch, STOKER_STAGE_READ);
    for (size_t slot = first; slot < end; slot++) {
        batch->outcomes[slot].status = STOKER_OK;
    }
    const errand task = {.self = self, .work = work, .batch = batch};
    (work->options.map ? map_and_load : load_fields)(task, first, end);
    stopwatch_charge(&space->watch);
}
