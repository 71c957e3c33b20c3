/* The unfinished batches, in the order of work, and the place where idle workers sleep. */
#ifndef STOKER_ENGINE_QUEUE_H
#define STOKER_ENGINE_QUEUE_H

#include "engine/batch.h"

typedef struct batch_queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    stoker_batch *first; /* the queue has a reference to each */
    bool closed;
    atomic_size_t calls; /* how often work has appeared ahead of what workers have in hand */
} batch_queue;

/* It starts as all zeros. */
void queue_init(batch_queue *self);
void queue_release(batch_queue *self);

/* An urgent batch goes first. Fails once the queue is closed. */
stoker_status queue_add(batch_queue *self, stoker_batch *batch, bool urgent, stoker_error *error);

/* Sleeps until a batch has unclaimed work, and retains it. NULL when it is time to leave. */
stoker_batch *queue_await_work(batch_queue *self);

/* Whoever opens a batch's mixing wakes the others, and has those on later batches look again. */
void queue_call_for_help(batch_queue *self);

/* Takes the batch out, and wakes those who wait for it. */
void queue_complete(batch_queue *self, stoker_batch *batch);

/* Cancels every batch. Workers still go through them, and then leave. */
void queue_close(batch_queue *self);

#endif
