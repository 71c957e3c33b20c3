#include "base/pool.h"

#include "base/buffer.h"
#include "base/depot.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct pool {
    pthread_mutex_t lock;
    pid_t process;
    size_t claims; /* the creator's, and one a loan */
    size_t spare_limit;
    size_t spare_count;
    stoker_buffer *spares;
    uint64_t bytes;
};

pool *pool_create(size_t spares) {
    pool *const self = malloc(sizeof *self);
    if (self) {
        *self = (pool){.process = getpid(), .claims = 1, .spare_limit = spares};
        pthread_mutex_init(&self->lock, NULL);
    }
    return self;
}

/* Under the lock. NULL if there is none. */
static stoker_buffer *pop_spare(pool *self) {
    stoker_buffer *const buffer = self->spares;
    if (buffer) {
        self->spares = buffer->next_spare;
        self->spare_count--;
    }
    return buffer;
}

/* Under the lock. */
static void discard(pool *self, stoker_buffer *buffer) {
    self->bytes -= buffer->capacity;
    buffer_free(buffer);
}

void pool_drain(pool *self) {
    pthread_mutex_lock(&self->lock);
    self->spare_limit = 0;
    while (self->spares) {
        discard(self, pop_spare(self));
    }
    pthread_mutex_unlock(&self->lock);
}

static void drop_claim(pool *self) {
    pthread_mutex_lock(&self->lock);
    const bool last = --self->claims == 0;
    pthread_mutex_unlock(&self->lock);
    if (last) {
        pthread_mutex_destroy(&self->lock);
        free(self);
    }
}

void pool_release(pool *self) {
    if (self) {
        pool_drain(self);
        drop_claim(self);
    }
}

uint64_t pool_bytes(pool *self) {
    pthread_mutex_lock(&self->lock);
    const uint64_t bytes = self->bytes;
    pthread_mutex_unlock(&self->lock);
    return bytes;
}

stoker_buffer *pool_lend(pool *self, size_t size) {
    pthread_mutex_lock(&self->lock);
    stoker_buffer *buffer = pop_spare(self);
    if (buffer && buffer->capacity < size) {
        discard(self, buffer);
        buffer = NULL;
    }
    if (!buffer) {
        buffer = buffer_allocate(size, size >= LEAST_MAPPED);
        self->bytes += buffer ? size : 0;
    }
    if (buffer) {
        buffer->owner = self;
        buffer->size = size;
        self->claims++;
    }
    pthread_mutex_unlock(&self->lock);
    return buffer;
}

void stoker_buffer_release(stoker_buffer *buffer) {
    if (!buffer) {
        return;
    }
    crates_release(atomic_exchange(&buffer->crates, NULL));
    if (buffer->from_depot) {
        depot_take_back(buffer);
        return;
    }
    pool *const self = buffer->owner;
    /* After a fork, the lock may be held by a thread that does not exist here. */
    if (!self || self->process != getpid()) {
        buffer_free(buffer);
        return;
    }
    pthread_mutex_lock(&self->lock);
    if (self->spare_count < self->spare_limit) {
        buffer->next_spare = self->spares;
        self->spares = buffer;
        self->spare_count++;
    } else {
        discard(self, buffer);
    }
    pthread_mutex_unlock(&self->lock);
    drop_claim(self);
}
