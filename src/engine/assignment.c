#include "engine/assignment.h"

#include "transform/tree.h"

#include <inttypes.h>
#include <stdlib.h>

static stoker_status init_column(assignment *work, size_t index, bool as_image,
                                 stoker_error *error) {
    const stoker_column *const column = &work->options.columns[index];
    assigned_column *const assigned = &work->columns[index];
    RETURN_IF_FAILED(
        column_reader_init(&assigned->reader, column, as_image, work->options.max_bytes, error));
    if (as_image && column->entry_points) {
        assigned->entry_points =
            entry_store_open(column->entry_points, column->samples, column->entry_points_limit);
    }
    if (column->kind == STOKER_COLUMN_MAPPED) {
        return work->options.map ? STOKER_OK
                                 : FAIL(error, STOKER_INVALID, "a mapped column needs a map");
    }
    if (as_image && work->budget.limit > 0 && column->kind != STOKER_COLUMN_ARRAY) {
        assigned->decoded = image_cache_create(column->samples, &work->budget);
        if (!assigned->decoded) {
            return FAIL_NO_MEMORY(error);
        }
    }
    return STOKER_OK;
}

static stoker_status check_follower(const stoker_field *fields, size_t index, stoker_error *error) {
    const stoker_field *const field = &fields[index];
    const stoker_field_kind leader =
        field->leader < index ? fields[field->leader].kind : field->kind;
    if (field->leader >= index || field->kind > STOKER_FIELD_KEYPOINTS ||
        field->frames != fields[field->leader].frames ||
        !(leader == STOKER_FIELD_IMAGE ||
          (leader == STOKER_FIELD_VIEW && field->kind != STOKER_FIELD_VIEW))) {
        return FAIL(error, STOKER_INVALID, "field %zu cannot follow field %zu", index,
                    field->leader);
    }
    const stoker_target *const target = &field->target;
    for (size_t joint = 0; target->mirrored && joint < target->mirrored_count; joint++) {
        const size_t other = (size_t)target->mirrored[joint];
        if (other >= target->mirrored_count || (size_t)target->mirrored[other] != joint) {
            return FAIL(error, STOKER_INVALID, "mirrored keypoints must be each other's");
        }
    }
    return STOKER_OK;
}

static stoker_status init_field(assignment *work, size_t index, stoker_error *error) {
    const stoker_engine_options *const options = &work->options;
    const stoker_field *const field = &options->fields[index];
    if (field->recipe.draft && options->cache_bytes > 0) {
        return FAIL(error, STOKER_INVALID,
                    "with both draft and a cache, pixels would depend on what fits");
    }
    if (field->recipe.packing && !options->parcel_memory.allocate) {
        return FAIL(error, STOKER_INVALID, "a packed field needs parcel_memory");
    }
    if (field->frames &&
        (!options->hook.run || field->recipe.packing ||
         (field->kind != STOKER_FIELD_IMAGE && field->kind != STOKER_FIELD_VIEW))) {
        return FAIL(error, STOKER_INVALID, "a clip needs a hook, and has no targets or packing");
    }
    if (field_has_leader(field)) {
        RETURN_IF_FAILED(check_follower(options->fields, index, error));
    }
    RETURN_IF_FAILED(tree_check(field->recipe.operations, field->recipe.operation_count, error));
    const size_t sources = field->kind == STOKER_FIELD_VIEW ? 0 : options->source_count;
    for (size_t source = 0; source < sources; source++) {
        RETURN_IF_FAILED(init_column(work, source * options->field_count + index,
                                     field_is_decoded(field), error));
    }
    if (field->stack || field->recipe.packing) {
        work->pools[index] = pool_create(options->spare_batches);
        if (!work->pools[index]) {
            return FAIL_NO_MEMORY(error);
        }
    }
    return STOKER_OK;
}

stoker_status assignment_init(assignment *work, const stoker_engine_options *options,
                              stoker_error *error) {
    *work = (assignment){
        .options = *options,
        .columns =
            calloc(options->source_count * options->field_count + 1, sizeof(assigned_column)),
        .budget = {.limit = options->cache_bytes},
        .pools = calloc(options->field_count + 1, sizeof(pool *)),
    };
    if (!work->columns || !work->pools) {
        work->options.field_count = 0;
        return FAIL_NO_MEMORY(error);
    }
    if (options->map && !options->hook.run) {
        return FAIL(error, STOKER_INVALID, "a map needs a hook");
    }
    if (options->max_bytes == 0) {
        work->options.max_bytes = STOKER_DEFAULT_MAX_BYTES;
    }
    for (size_t field = 0; field < options->field_count; field++) {
        RETURN_IF_FAILED(init_field(work, field, error));
    }
    return STOKER_OK;
}

void assignment_release(assignment *work) {
    const stoker_engine_options *const options = &work->options;
    for (size_t column = 0; column < options->source_count * options->field_count; column++) {
        column_reader_release(&work->columns[column].reader);
        entry_store_close(work->columns[column].entry_points);
        image_cache_destroy(work->columns[column].decoded);
    }
    for (size_t field = 0; field < options->field_count; field++) {
        pool_release(work->pools[field]);
    }
    free(work->columns);
    free(work->pools);
}

stoker_status assignment_check_item(const assignment *work, stoker_item item, stoker_error *error) {
    const stoker_engine_options *const options = &work->options;
    bool exists = item.source < options->source_count;
    for (size_t field = 0; exists && field < options->field_count; field++) {
        exists = options->fields[field].kind == STOKER_FIELD_VIEW ||
                 item.sample < options->columns[item.source * options->field_count + field].samples;
    }
    if (!exists) {
        return FAIL(error, STOKER_INVALID, "there is no sample %" PRIu64 " in source %" PRIu64,
                    item.sample, item.source);
    }
    return STOKER_OK;
}
