/* Buffers for batches. A pool counts its loans and lives until the last has come back. */
#ifndef STOKER_BASE_POOL_H
#define STOKER_BASE_POOL_H

#include "stoker.h"

typedef struct pool pool;

/* Keeps up to `spares` returned buffers for reuse. NULL if memory is short. */
pool *pool_create(size_t spares);

/* Frees the spares, and keeps none from now on. */
void pool_drain(pool *self);

/* Gives up the creator's claim; NULL is fine. */
void pool_release(pool *self);

/* The bytes of all of its buffers, lent or spare. */
uint64_t pool_bytes(pool *self);

/* Contents undefined. NULL if memory is short. */
stoker_buffer *pool_lend(pool *self, size_t size);

#endif
