/* Reads the one chunk that holds a row, for an engine's workers. */
#ifndef STOKER_SOURCE_ZARR_LOOKUP_H
#define STOKER_SOURCE_ZARR_LOOKUP_H

#include "source/files.h"

/* The workers share it. It keeps 8 bytes for each shard, and no index. */
typedef struct chunk_lookup chunk_lookup;

/* The array's chunks must hold whole rows. Destroy it after a failure too. */
stoker_status chunk_lookup_create(const stoker_zarr_array *array, chunk_lookup **made,
                                  stoker_error *error);
void chunk_lookup_destroy(chunk_lookup *self); /* NULL is fine */

/* Reads the chunk, as it is stored, into the arena; it is empty if it is fill. It comes from the
 * file that had the shard's name at some time in the worker's current round. */
stoker_status chunk_lookup_read(const chunk_lookup *self, uint64_t row, open_blocks *open,
                                arena *memory, stoker_bytes *stored, stoker_error *error);

#endif
