/* A shard's index, and the mark before it. */
#ifndef STOKER_SOURCE_ZARR_INDEX_H
#define STOKER_SOURCE_ZARR_INDEX_H

#include "source/zarr/grid.h"

#define SHARD_MAGIC UINT64_C(0x4b52414d4b4f5453) /* "STOKMARK" */

typedef struct shard_mark {
    uint64_t magic; /* anything but SHARD_MAGIC means that there is no mark */
    uint64_t array;
    uint64_t position;
    uint64_t rows;
    uint64_t stamp;
} shard_mark;

static_assert(sizeof(shard_mark) == STOKER_ZARR_MARK_BYTES, "a mark is stored as it is");

/* The part of a file with its index and any mark. Fails if the file is too short for an index. */
stoker_status index_place(const grid *array, uint64_t file_size, stoker_range *place,
                          stoker_error *error);

/* Checks the bytes of that place. Each range then lies in the file and overlaps no other, unless
 * the two are the same. A missing chunk's is all zeros. */
stoker_status index_parse(const grid *array, uint64_t file_size, stoker_bytes bytes,
                          stoker_range *ranges, shard_mark *mark, stoker_error *error);

/* For a shard whose rows end there. Past all stamps, it is an uncommitted one of 0. */
stoker_zarr_stamp index_stamp(const grid *array, uint64_t end);

/* Gives how many rows the shard holds, if it belongs at this position on the first axis. */
stoker_status index_check_mark(const grid *array, const shard_mark *mark, uint64_t position,
                               uint64_t *rows, stoker_error *error);

#endif
