/* Blocks of an allocator's memory, which a batch's workers fill with parcels. */
#ifndef STOKER_BASE_CRATE_H
#define STOKER_BASE_CRATE_H

#include "stoker.h"

#include <pthread.h>

typedef struct crate crate;

/* Room in the newest crate, or in a further one that is added under the lock and is sized for
 * `expected` such parcels. Parcels of different crates never adjoin. Sizes must be whole
 * cache lines. NULL if memory is short. */
uint8_t *crates_claim(crate *_Atomic *newest, pthread_mutex_t *lock, stoker_allocator allocator,
                      size_t size, size_t expected);

/* NULL is fine. */
void crates_release(crate *newest);

#endif
