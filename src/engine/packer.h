/* Packs an unfinished image as a parcel, with what a device needs to finish it. */
#ifndef STOKER_ENGINE_PACKER_H
#define STOKER_ENGINE_PACKER_H

#include "engine/destination.h"
#include "engine/picture.h"
#include "engine/writer.h"

/* The plan is narrowed, and the writer takes on its steps from `tail` on. */
typedef struct packing_job {
    writer *output;
    const plan *drawn;
    size_t tail;
    stoker_value form;
    destination where;
} packing_job;

/* Whether uint8 pixels and a table would do, and be smaller than the finished value. */
bool can_pack_levels(const packing_job *job);
stoker_status pack_levels(const packing_job *job, canvas made, stoker_error *error);

/* Whether a device can decode the picture, and take all of the plan's steps. */
bool can_pack_jpeg(const packing_job *job, const picture *input);
stoker_status pack_jpeg(const packing_job *job, const picture *input, stoker_error *error);

#endif
