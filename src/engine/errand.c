#include "engine/errand.h"

/* Returns the column that the map pointed to. If it gave a value instead, that is the input's. */
static const assigned_column *follow_map(const errand *task, size_t field, size_t slot,
                                         picture_input *input) {
    const size_t field_count = task->batch->field_count;
    const stoker_item item = task->batch->items[slot];
    assigned_column *const columns = &task->work->columns[item.source * field_count];
    const stoker_map_value *const given =
        &task->mapped.values[(slot - task->mapped.first) * field_count + field];
    input->keep_channels = given->keep_channels;
    if (!given->stored) {
        input->stored = (stored_value){given->bytes, given->shape.channels > 0, given->shape};
        return &columns[field];
    }
    assigned_column *const column = &columns[given->input];
    input->place.cache = map_cache(column, &task->work->options.fields[field]);
    return column;
}

stoker_status errand_fetch(const errand *task, size_t field, size_t slot, picture_input *input,
                           stoker_error *error) {
    worker *const self = task->self;
    const stoker_item item = task->batch->items[slot];
    const stoker_field *const wanted = &task->work->options.fields[field];
    const assigned_column *const columns =
        &task->work->columns[item.source * task->batch->field_count];
    const assigned_column *column = &columns[field];
    stopwatch_enter(&self->images.space.watch, STOKER_STAGE_READ);
    RETURN_IF_FAILED(workspace_check(&self->images.space, error));
    *input = (picture_input){.place = {column->decoded, item.sample}};
    if (task->mapped.values && column_is_mapped(column)) {
        column = follow_map(task, field, slot, input);
    }
    input->annotated_sides = column->reader.column->annotated_sides;
    const cached_image *const cached = input->place.cache ? image_cache_find(input->place) : NULL;
    if (cached) {
        input->stored =
            (stored_value){{cached->pixels, shape_bytes(cached->shape)}, true, cached->shape};
        return STOKER_OK;
    }
    if (wanted->frames && column->reader.column->kind == STOKER_COLUMN_FILES) {
        return file_path(&column->reader.column->files, item.sample, &self->stored, &input->path,
                         error);
    }
    if (!column_is_mapped(column)) {
        const stoker_bytes *const fetched =
            batch_fetched(task->batch, (size_t)(column - columns), slot);
        RETURN_IF_FAILED(column_fetch(&column->reader, item.sample, fetched, &self->blocks,
                                      &self->stored, &input->stored, error));
    }
    if (field_is_decoded(wanted) && !wanted->frames && !input->stored.has_shape) {
        stopwatch_enter(&self->images.space.watch, STOKER_STAGE_SURVEY);
        const stoker_bytes record =
            column->reader.column->kind == STOKER_COLUMN_FETCHED
                ? batch_record(task->batch, (size_t)(column - columns), slot)
                : column_fetch_record(&column->reader, item.sample, &self->blocks, &self->stored);
        const entry_sources sources = {record, column->entry_points, item.sample};
        input->prepared = decoder_prepare(&self->images.codecs, input->stored.bytes,
                                          wanted->recipe.decode, sources, &self->stored);
    }
    return STOKER_OK;
}

void errand_survey(const errand *task, size_t count) {
    worker *const self = task->self;
    stopwatch_enter(&self->images.space.watch, STOKER_STAGE_SURVEY);
    decoder_survey(&self->images.codecs, &self->stored, &self->images.space);
    atomic_fetch_add_explicit(&self->surveyed, count, memory_order_relaxed);
}
