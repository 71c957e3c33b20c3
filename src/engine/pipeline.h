/* Carries one picture through its recipe: plan, decode, transform, write. */
#ifndef STOKER_ENGINE_PIPELINE_H
#define STOKER_ENGINE_PIPELINE_H

#include "engine/destination.h"
#include "engine/picture.h"
#include "engine/planes.h"
#include "engine/writer.h"
#include "transform/follow.h"

/* One worker's. All zeros is a new one. */
typedef struct pipeline {
    writer output;
    workspace space;
    decoder codecs;
} pipeline;

typedef struct pipeline_job {
    picture *input;
    const stoker_recipe *recipe;
    uint64_t key;
    box_list boxes;
    bool followed; /* by targets, so that the hook must not change its size */
    destination where;
} pipeline_job;

/* The part of the picture that running the job will read. */
stoker_status pipeline_region(pipeline *self, const pipeline_job *job, rectangle *region,
                              stoker_error *error);

/* The trail lies in scratch memory. */
stoker_status pipeline_run(pipeline *self, const pipeline_job *job, trail *taken,
                           stoker_error *error);

/* Takes the job's picture, a mask, along another's trail. */
stoker_status pipeline_follow(pipeline *self, const pipeline_job *job, trail taken,
                              stoker_error *error);

/* Likewise for a picture that holds a mask for each of the job's boxes. */
stoker_status pipeline_follow_planes(pipeline *self, const pipeline_job *job, trail taken,
                                     stoker_error *error);

void pipeline_release(pipeline *self);

#endif
