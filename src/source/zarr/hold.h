/* Keeps vlen items from when their chunks are read until all their sizes are known. */
#ifndef STOKER_SOURCE_ZARR_HOLD_H
#define STOKER_SOURCE_ZARR_HOLD_H

#include "source/zarr/grid.h"

/* All zeros is an empty one. One thread uses it at a time. */
typedef struct hold {
    stoker_buffer *newest; /* each buffer begins with the address of the one before it */
    size_t used;
    bool failed; /* memory was short, and items are lost */
} hold;

/* A box's `finish`, for a hold: copies the bytes of some stoker_bytes into it, and points them
 * there. */
void hold_items(void *context, uint8_t *items, size_t count);

void hold_release(hold *self);

/* Room for items end to end, or NULL if memory is short. Writes where each will end. */
stoker_buffer *lend_for_items(const stoker_bytes *items, size_t count, uint64_t *ends);

stoker_status join_items(const grid *array, const stoker_bytes *items, size_t count, size_t threads,
                         const uint64_t *ends, stoker_buffer *joined, stoker_error *error);

#endif
