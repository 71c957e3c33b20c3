#include "base/latch.h"

#include "base/numbers.h"
#include "base/stopwatch.h"

void latch_init(latch *self) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&self->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&self->lock, NULL);
    self->set = false;
}

void latch_release(latch *self) {
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
}

void latch_set(latch *self) {
    pthread_mutex_lock(&self->lock);
    self->set = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

bool latch_wait(latch *self, int32_t timeout_ms) {
    const uint64_t deadline_ns = monotonic_ns() + (uint64_t)MAX(timeout_ms, 0) * 1000000;
    const struct timespec deadline = {(time_t)(deadline_ns / 1000000000),
                                      (long)(deadline_ns % 1000000000)};
    pthread_mutex_lock(&self->lock);
    for (int gave_up = timeout_ms == 0; !self->set && !gave_up;) {
        gave_up = timeout_ms < 0 ? pthread_cond_wait(&self->changed, &self->lock)
                                 : pthread_cond_timedwait(&self->changed, &self->lock, &deadline);
    }
    const bool set = self->set;
    pthread_mutex_unlock(&self->lock);
    return set;
}
