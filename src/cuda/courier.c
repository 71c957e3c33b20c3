/* The threads that take deliveries to a GPU, and their queue. */
#include "cuda/conveyor.h"
#include "cuda/pinned.h"

#include <stdlib.h>

/* While the GPU does the work of one, the other prepares its own. */
enum { CONVEYORS = 2 };

typedef struct runner {
    stoker_courier *courier;
    conveyor way;
    pthread_t thread;
    stoker_delivery *current; /* under the courier's lock */
} runner;

struct stoker_courier {
    const card *gpu;
    pinned_ring *pinned;
    runner runners[CONVEYORS];
    size_t running;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    stoker_delivery *first;
    bool closed;

    pthread_mutex_t stop_lock; /* makes a second caller of stop wait for the first */
    bool stopped;
};

/* Finishes the one in hand. NULL once the courier is closed and its queue is empty. */
static stoker_delivery *await_next(runner *self) {
    stoker_courier *const courier = self->courier;
    pthread_mutex_lock(&courier->lock);
    if (self->current) {
        latch_set(&self->current->finished);
        self->current = NULL;
    }
    while (!courier->first && !courier->closed) {
        pthread_cond_wait(&courier->changed, &courier->lock);
    }
    stoker_delivery *const next = self->current = courier->first;
    courier->first = next ? next->next : NULL;
    pthread_mutex_unlock(&courier->lock);
    return next;
}

static void *runner_main(void *argument) {
    runner *const self = argument;
    const CUstreamCaptureMode entered = card_enter(self->courier->gpu);
    for (stoker_delivery *delivery; (delivery = await_next(self));) {
        delivery->status = conveyor_deliver(&self->way, delivery, &delivery->error);
    }
    card_leave(entered);
    return NULL;
}

static stoker_status start_runners(stoker_courier *self, const char *nvjpeg, stoker_error *error) {
    for (; self->running < CONVEYORS; self->running++) {
        runner *const next = &self->runners[self->running];
        next->courier = self;
        next->way.gpu = self->gpu;
        next->way.pinned = pinned_allocator(self->pinned);
        RETURN_IF_FAILED(conveyor_start(&next->way, nvjpeg, error));
        if (pthread_create(&next->thread, NULL, runner_main, next) != 0) {
            return FAIL(error, STOKER_NO_MEMORY, "the system refused a thread");
        }
    }
    return STOKER_OK;
}

stoker_status stoker_courier_create(int32_t device, const char *nvjpeg, stoker_courier **courier,
                                    stoker_error *error) {
    const card *gpu = NULL;
    *courier = NULL;
    RETURN_IF_FAILED(card_open(device, &gpu, error));
    stoker_courier *const self = calloc(1, sizeof *self);
    pinned_ring *const pinned = self ? pinned_create(gpu) : NULL;
    if (!pinned) {
        free(self);
        return FAIL_NO_MEMORY(error);
    }
    self->gpu = gpu;
    self->pinned = pinned;
    pthread_mutex_init(&self->lock, NULL);
    pthread_mutex_init(&self->stop_lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    const CUstreamCaptureMode entered = card_enter(gpu);
    const stoker_status status = start_runners(self, nvjpeg, error);
    card_leave(entered);
    if (status != STOKER_OK) {
        stoker_courier_destroy(self);
        return status;
    }
    *courier = self;
    return STOKER_OK;
}

stoker_allocator stoker_courier_memory(stoker_courier *courier) {
    return pinned_allocator(courier->pinned);
}

void *stoker_courier_stream(const stoker_courier *courier) {
    return courier->gpu->callers_stream;
}

stoker_status stoker_courier_send(stoker_courier *courier, const stoker_shipment *shipment,
                                  stoker_delivery **delivery, stoker_error *error) {
    stoker_delivery *made = NULL;
    *delivery = NULL;
    RETURN_IF_FAILED(delivery_create(shipment, &made, error));
    pthread_mutex_lock(&courier->lock);
    const bool closed = courier->closed;
    if (!closed) {
        stoker_delivery **link = &courier->first;
        while (*link) {
            link = &(*link)->next;
        }
        *link = *delivery = made;
        pthread_cond_signal(&courier->changed);
    }
    pthread_mutex_unlock(&courier->lock);
    if (closed) {
        delivery_destroy(made);
        return FAIL(error, STOKER_CANCELLED, "the loader is closed");
    }
    return STOKER_OK;
}

stoker_courier_stats stoker_courier_count(stoker_courier *courier) {
    stoker_courier_stats stats = {.pinned_bytes = pinned_bytes(courier->pinned)};
    for (size_t index = 0; index < CONVEYORS; index++) {
        stats.device_bytes += courier->runners[index].way.scratch_size;
        stats.decoded += courier->runners[index].way.decoded;
    }
    return stats;
}

static void close_queue(stoker_courier *self) {
    pthread_mutex_lock(&self->lock);
    self->closed = true;
    for (stoker_delivery *each = self->first; each; each = each->next) {
        atomic_store(&each->cancelled, true);
    }
    for (size_t index = 0; index < CONVEYORS; index++) {
        if (self->runners[index].current) {
            atomic_store(&self->runners[index].current->cancelled, true);
        }
    }
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void stoker_courier_stop(stoker_courier *courier) {
    close_queue(courier);
    pthread_mutex_lock(&courier->stop_lock);
    if (!courier->stopped) {
        for (size_t index = 0; index < courier->running; index++) {
            pthread_join(courier->runners[index].thread, NULL);
        }
        const CUstreamCaptureMode entered = card_enter(courier->gpu);
        for (size_t index = 0; index < CONVEYORS; index++) {
            conveyor_release(&courier->runners[index].way);
        }
        card_leave(entered);
        pinned_drain(courier->pinned);
        courier->stopped = true;
    }
    pthread_mutex_unlock(&courier->stop_lock);
}

void stoker_courier_destroy(stoker_courier *courier) {
    if (courier) {
        stoker_courier_stop(courier);
        pinned_release(courier->pinned);
        pthread_cond_destroy(&courier->changed);
        pthread_mutex_destroy(&courier->stop_lock);
        pthread_mutex_destroy(&courier->lock);
        free(courier);
    }
}

stoker_status stoker_cuda_built(bool with_nvjpeg, stoker_error *error) {
    return with_nvjpeg ? gpu_jpeg_built(error) : STOKER_OK;
}
