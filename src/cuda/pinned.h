/* Pinned memory, used again and again: making it is slow, and freeing it waits for the whole GPU.
 * A ring counts its loans, and lives until the last has come back. */
#ifndef STOKER_CUDA_PINNED_H
#define STOKER_CUDA_PINNED_H

#include "cuda/driver.h"

typedef struct pinned_ring pinned_ring;

/* NULL if memory is short. */
pinned_ring *pinned_create(const card *gpu);

stoker_allocator pinned_allocator(pinned_ring *self);

/* Lent or spare. */
uint64_t pinned_bytes(pinned_ring *self);

/* Frees the spares, and keeps none from now on. */
void pinned_drain(pinned_ring *self);

/* Gives up the creator's claim; NULL is fine. */
void pinned_release(pinned_ring *self);

#endif
