/* A flag that is set once, and that threads can wait for. */
#ifndef STOKER_BASE_LATCH_H
#define STOKER_BASE_LATCH_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct latch {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool set;
} latch;

void latch_init(latch *self);
void latch_release(latch *self);

/* A waiter may release the latch as soon as this has woken it. */
void latch_set(latch *self);

/* Whether it is set. A negative timeout waits for as long as that takes. */
bool latch_wait(latch *self, int32_t timeout_ms);

#endif
