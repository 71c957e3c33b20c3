/* Finds a value its room in a batch: in the field's stack, in a parcel, or by itself. */
#ifndef STOKER_ENGINE_DESTINATION_H
#define STOKER_ENGINE_DESTINATION_H

#include "base/pool.h"
#include "engine/batch.h"
#include "engine/parcel.h"
#include "kernel/kernels.h"

/* Where the frames of one clip go. The first to arrive claims it. */
typedef struct clip_room {
    size_t frames;
    size_t position; /* of the frame in hand */
    stoker_value form;
    write_target whole;
} clip_room;

/* Where one value goes. */
typedef struct destination {
    stoker_batch *batch;
    size_t field;
    size_t slot;
    pool *buffers;                         /* NULL unless the field is stacked or packed */
    const stoker_allocator *parcel_memory; /* NULL unless it is packed */
    clip_room *room;                       /* NULL unless the value is a frame */
} destination;

/* Finds room for a value of this form, whose buffer is ignored. */
stoker_status destination_claim(destination where, stoker_value form, size_t size,
                                write_target *target, stoker_error *error);

/* A head that has no parts but its payload. */
parcel_head parcel_head_for(parcel_kind kind, stoker_value form, size_t payload_size);

/* Finds room for a packed field's parcel, and copies the head there. */
stoker_status destination_claim_parcel(destination where, stoker_value form,
                                       const parcel_head *planned, parcel_head **head,
                                       stoker_error *error);

#endif
