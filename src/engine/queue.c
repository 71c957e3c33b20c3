#include "engine/queue.h"

#include "base/status.h"

void queue_init(batch_queue *self) {
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
}

void queue_release(batch_queue *self) {
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
}

stoker_status queue_add(batch_queue *self, stoker_batch *batch, bool urgent, stoker_error *error) {
    pthread_mutex_lock(&self->lock);
    const bool closed = self->closed;
    if (!closed) {
        stoker_batch **link = &self->first;
        while (*link && !urgent) {
            link = &(*link)->next;
        }
        batch_retain(batch);
        batch->next = *link;
        *link = batch;
        atomic_fetch_add(&self->calls, urgent);
        pthread_cond_broadcast(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return closed ? FAIL(error, STOKER_CANCELLED, "the loader is closed") : STOKER_OK;
}

stoker_batch *queue_await_work(batch_queue *self) {
    pthread_mutex_lock(&self->lock);
    stoker_batch *batch = NULL;
    for (;;) {
        batch = self->first;
        while (batch && !phase_has_work(&batch->samples) && !phase_has_work(&batch->stripes)) {
            batch = batch->next;
        }
        if (batch || self->closed) {
            break;
        }
        pthread_cond_wait(&self->changed, &self->lock);
    }
    if (batch) {
        batch_retain(batch);
    }
    pthread_mutex_unlock(&self->lock);
    return batch;
}

void queue_call_for_help(batch_queue *self) {
    pthread_mutex_lock(&self->lock);
    atomic_fetch_add(&self->calls, 1);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void queue_complete(batch_queue *self, stoker_batch *batch) {
    pthread_mutex_lock(&self->lock);
    stoker_batch **link = &self->first;
    while (*link != batch) {
        link = &(*link)->next;
    }
    *link = batch->next;
    pthread_mutex_unlock(&self->lock);
    batch_finish(batch);
    batch_drop(batch);
}

void queue_close(batch_queue *self) {
    pthread_mutex_lock(&self->lock);
    self->closed = true;
    for (stoker_batch *batch = self->first; batch; batch = batch->next) {
        atomic_store(&batch->cancelled, true);
    }
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}
