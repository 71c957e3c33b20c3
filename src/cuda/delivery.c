#include "cuda/delivery.h"

#include <stdlib.h>

static int by_memory(const void *a, const void *b) {
    const uintptr_t first = (uintptr_t)((const addressed_parcel *)a)->head;
    const uintptr_t second = (uintptr_t)((const addressed_parcel *)b)->head;
    return (first > second) - (first < second);
}

static stoker_status fill(stoker_delivery *self, const stoker_shipment *shipment,
                          stoker_error *error) {
    self->parcels = calloc(shipment->count + 1, sizeof *self->parcels);
    if (!self->parcels) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t index = 0; index < shipment->count; index++) {
        self->parcels[index] =
            (addressed_parcel){shipment->parcels[index].contents, shipment->addresses[index]};
    }
    qsort(self->parcels, shipment->count, sizeof *self->parcels, by_memory);
    self->count = shipment->count;
    return mixer_init_stacks(&self->mix, shipment->mixes, shipment->stacks, shipment->stack_count,
                             shipment->images, error);
}

stoker_status delivery_create(const stoker_shipment *shipment, stoker_delivery **made,
                              stoker_error *error) {
    stoker_delivery *const self = calloc(1, sizeof *self);
    if (!self) {
        return FAIL_NO_MEMORY(error);
    }
    latch_init(&self->finished);
    const stoker_status status = fill(self, shipment, error);
    if (status != STOKER_OK) {
        delivery_destroy(self);
        return status;
    }
    *made = self;
    return STOKER_OK;
}

void delivery_destroy(stoker_delivery *self) {
    latch_release(&self->finished);
    mixer_release(&self->mix);
    free(self->parcels);
    free(self);
}

bool stoker_delivery_wait(stoker_delivery *delivery, int32_t timeout_ms) {
    return latch_wait(&delivery->finished, timeout_ms);
}

stoker_status stoker_delivery_status(const stoker_delivery *delivery, stoker_error *error) {
    *error = delivery->error;
    return delivery->status;
}

void stoker_delivery_release(stoker_delivery *delivery) {
    if (delivery) {
        atomic_store(&delivery->cancelled, true);
        latch_wait(&delivery->finished, -1);
        delivery_destroy(delivery);
    }
}
