/* A stoker_buffer, as those who lend it see it. */
#ifndef STOKER_BASE_BUFFER_H
#define STOKER_BASE_BUFFER_H

#include "base/crate.h"

/* From this size on a pool's buffers are mapped, so that freeing one returns its memory at once. */
enum { LEAST_MAPPED = 1 << 20 };

/* Lies in the cache line before its data. */
struct stoker_buffer {
    struct pool *owner;
    struct stoker_buffer *next_spare;
    size_t capacity;
    size_t size;
    bool mapped;
    bool from_depot;
    crate *_Atomic crates; /* of the parcels that it lists; they are released with it */
};

/* NULL if memory is short. */
stoker_buffer *buffer_allocate(size_t size, bool mapped);

/* One that belongs to no pool. */
static inline stoker_buffer *buffer_create(size_t size) {
    return buffer_allocate(size, false);
}

void buffer_free(stoker_buffer *buffer);

#endif
