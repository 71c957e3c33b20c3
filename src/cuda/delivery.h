/* A shipment that a courier has taken on. */
#ifndef STOKER_CUDA_DELIVERY_H
#define STOKER_CUDA_DELIVERY_H

#include "base/latch.h"
#include "engine/mixer.h"
#include "engine/parcel.h"

#include <stdatomic.h>

typedef struct addressed_parcel {
    const parcel_head *head;
    uint64_t address;
} addressed_parcel;

struct stoker_delivery {
    addressed_parcel *parcels; /* in the order of their memory */
    size_t count;
    mixer mix;

    atomic_bool cancelled;
    stoker_status status;
    stoker_error error;
    latch finished;

    struct stoker_delivery *next; /* in the courier's queue, under its lock */
};

stoker_status delivery_create(const stoker_shipment *shipment, stoker_delivery **made,
                              stoker_error *error);

/* For one that is finished, or was never queued. */
void delivery_destroy(stoker_delivery *self);

#endif
