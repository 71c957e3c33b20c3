/* A worker's part in one field of a run: fetching its values, and finding where they go. */
#ifndef STOKER_ENGINE_ERRAND_H
#define STOKER_ENGINE_ERRAND_H

#include "engine/worker.h"

typedef struct errand {
    worker *self;
    const assignment *work;
    stoker_batch *batch;
    size_t field;
    map_results mapped; /* all zeros without a map */
} errand;

/* Reads a slot's value of any field into the worker's `stored` arena. */
stoker_status errand_fetch(const errand *task, size_t field, size_t slot, picture_input *input,
                           stoker_error *error);

/* Surveys the fetched JPEGs that await it, of which `count` have not been counted. */
void errand_survey(const errand *task, size_t count);

static inline destination errand_destination(const errand *task, size_t field, size_t slot) {
    const stoker_engine_options *const options = &task->work->options;
    return (destination){
        .batch = task->batch,
        .field = field,
        .slot = slot,
        .buffers = task->work->pools[field],
        .parcel_memory = options->fields[field].recipe.packing ? &options->parcel_memory : NULL};
}

#endif
