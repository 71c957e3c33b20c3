/* Carries one image through its recipe: plan, decode, transform, write. */
#ifndef STOKER_ENGINE_PIPELINE_H
#define STOKER_ENGINE_PIPELINE_H

#include "codec/decoder.h"
#include "engine/batch.h"
#include "engine/image_cache.h"
#include "engine/writer.h"
#include "source/column.h"

/* One worker's. All zeros is a new one. */
typedef struct pipeline {
    writer output;
    workspace space;
    decoder codecs;
} pipeline;

typedef struct pipeline_input {
    stored_value stored;
    scan *prepared;    /* may be NULL */
    cache_place place; /* for its decoded pixels; with a NULL cache they are not kept */
} pipeline_input;

stoker_status pipeline_run(pipeline *self, const stoker_recipe *recipe, pipeline_input input,
                           uint64_t key, destination where, stoker_error *error);

void pipeline_release(pipeline *self);

#endif
