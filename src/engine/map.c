#include "engine/map.h"

#include "base/image.h"

/* Once this much has been read ahead, or given, the samples in hand go on before any others. */
enum { MOST_HELD_BYTES = 16 << 20 };

typedef struct mapping {
    const map_job *job;
    size_t field_count;
    map_results results; /* the sample in hand is their last */
    size_t read_end;
    stoker_bytes *inputs; /* laid out as the results' values */
    size_t given_bytes;
} mapping;

static assigned_column *columns_of(const mapping *self, size_t slot) {
    return &self->job->work->columns[self->job->batch->items[slot].source * self->field_count];
}

static size_t row_of(const mapping *self, size_t slot) {
    return (slot - self->results.first) * self->field_count;
}

/* Whether the source of the sample in hand stores that input. */
static bool is_input(const mapping *self, size_t field) {
    return field < self->field_count && self->job->work->options.fields[field].input &&
           !column_is_mapped(&columns_of(self, self->results.end - 1)[field]);
}

/* What cannot be read is left out, since the map may not need it for this sample. */
static size_t read_sample(const mapping *self, size_t slot) {
    const map_job *const job = self->job;
    size_t size = 0;
    for (size_t field = 0; field < self->field_count; field++) {
        const assigned_column *const column = &columns_of(self, slot)[field];
        stored_value value;
        stoker_error ignored;
        if (atomic_load(&column->read_ahead) &&
            workspace_check(job->space, &ignored) == STOKER_OK &&
            column_fetch(&column->reader, job->batch->items[slot].sample,
                         batch_fetched(job->batch, field, slot), job->blocks, job->memory, &value,
                         &ignored) == STOKER_OK) {
            self->inputs[row_of(self, slot) + field] = value.bytes;
            size += value.bytes.size;
        }
    }
    return size;
}

static void *allocate_zeros(arena *memory, size_t count, size_t item_size) {
    void *const start = arena_allocate(memory, count, item_size);
    return start ? memset(start, 0, count * item_size) : NULL;
}

static stoker_status read_and_call(mapping *self, size_t end, stoker_error *error) {
    workspace *const space = self->job->space;
    const size_t count = row_of(self, end);
    stopwatch_enter(&space->watch, STOKER_STAGE_READ);
    self->inputs = allocate_zeros(self->job->memory, count, sizeof *self->inputs);
    self->results.values = allocate_zeros(self->job->memory, count, sizeof *self->results.values);
    if (!self->inputs || !self->results.values) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t held = 0; self->read_end < end && held < MOST_HELD_BYTES; self->read_end++) {
        held += read_sample(self, self->read_end);
    }
    RETURN_IF_FAILED(workspace_check(space, error));
    stopwatch_enter(&space->watch, STOKER_STAGE_MAP);
    stoker_hook_call call = {.kind = STOKER_HOOK_MAP, .internal = self};
    RETURN_IF_FAILED(space->hook.run(space->hook.context, &call, error));
    RETURN_IF_FAILED(workspace_check(space, error));
    if (self->results.end == self->results.first) {
        return FAIL(error, STOKER_INVALID, "the hook mapped no sample");
    }
    return STOKER_OK;
}

map_results map_run(const map_job *job, size_t first, size_t end) {
    mapping self = {.job = job,
                    .field_count = job->batch->field_count,
                    .results = {.first = first, .end = first},
                    .read_end = first};
    slot_outcome outcome = {0};
    outcome.status = read_and_call(&self, end, &outcome.error);
    if (outcome.status != STOKER_OK) {
        for (size_t slot = first; slot < end; slot++) {
            job->batch->outcomes[slot] = outcome;
        }
        self.results.end = end;
    }
    return self.results;
}

image_cache *map_cache(assigned_column *input, const stoker_field *field) {
    const stoker_field *owner = NULL;
    const bool ours =
        input->decoded &&
        (atomic_compare_exchange_strong(&input->cached_for, &owner, field) || owner == field);
    return ours ? input->decoded : NULL;
}

bool stoker_map_next(stoker_hook_call *call, stoker_map_sample *sample) {
    mapping *const self = call->internal;
    stoker_error ignored;
    if (self->results.end == self->read_end || self->given_bytes >= MOST_HELD_BYTES ||
        workspace_check(self->job->space, &ignored) != STOKER_OK) {
        return false;
    }
    const size_t slot = self->results.end++;
    *sample = (stoker_map_sample){self->job->batch, slot, self->job->batch->items[slot],
                                  &self->inputs[row_of(self, slot)], self->field_count};
    return true;
}

static slot_outcome *outcome_in_hand(const mapping *self) {
    return &self->job->batch->outcomes[self->results.end - 1];
}

static bool fits_its_shape(stoker_map_value value) {
    const stoker_shape shape = value.shape;
    /* A sample may have no boxes. */
    return shape.channels == 0 || (shape.height >= 0 && shape.width > 0 && shape.channels > 0 &&
                                   shape_bytes(shape) == value.bytes.size);
}

static stoker_status keep(mapping *self, size_t field, stoker_map_value value,
                          stoker_error *error) {
    if (field >= self->field_count ||
        !(value.stored ? is_input(self, value.input) : fits_its_shape(value))) {
        return FAIL(error, STOKER_INVALID, "the map's value for field %zu is impossible", field);
    }
    if (!value.stored && value.bytes.size > 0) {
        uint8_t *const copy = arena_allocate(self->job->memory, value.bytes.size, 1);
        if (!copy) {
            return FAIL_NO_MEMORY(error);
        }
        value.bytes.data = memcpy(copy, value.bytes.data, value.bytes.size);
        self->given_bytes += value.bytes.size;
    } else {
        /* No byte is read there, but the pointer must be aligned and outlive the call. */
        value.bytes.data = (const uint8_t *)self->inputs;
    }
    self->results.values[row_of(self, self->results.end - 1) + field] = value;
    return STOKER_OK;
}

void stoker_map_give(stoker_hook_call *call, size_t field, stoker_map_value value) {
    mapping *const self = call->internal;
    slot_outcome *const outcome = outcome_in_hand(self);
    if (outcome->status == STOKER_OK) {
        outcome->field = field < self->field_count ? field : 0;
        outcome->status = keep(self, field, value, &outcome->error);
    }
}

void stoker_map_reject(stoker_hook_call *call) {
    *outcome_in_hand(call->internal) =
        (slot_outcome){.status = STOKER_HOOK_FAILED, .error = {-1, "the map rejected it"}};
}

void stoker_map_read_ahead(stoker_hook_call *call, size_t field) {
    const mapping *const self = call->internal;
    if (is_input(self, field)) {
        atomic_store(&columns_of(self, self->results.end - 1)[field].read_ahead, true);
    }
}
