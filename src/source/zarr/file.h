/* One file of an array, open or in memory. Its index and its chunks are always of one version. */
#ifndef STOKER_SOURCE_ZARR_FILE_H
#define STOKER_SOURCE_ZARR_FILE_H

#include "source/files.h"
#include "source/zarr/index_cache.h"

/* All zeros is a closed one, and a missing one. */
typedef struct zarr_file {
    bool exists;
    bool is_open;
    int descriptor;
    uint64_t size;
    uint64_t rows; /* that it holds, by its mark */
    shard_index *index;
} zarr_file;

/* Close it after a failure too. Only a complete array's file must exist. */
stoker_status zarr_file_open(zarr_file *self, const grid *array, const uint64_t *position,
                             stoker_error *error);

/* For a shard whose bytes the caller has, and reads by itself. */
stoker_status zarr_file_adopt(zarr_file *self, const grid *array, uint64_t position,
                              stoker_bytes bytes, stoker_error *error);

void zarr_file_close(zarr_file *self);

/* Fails unless it holds so many rows. */
stoker_status zarr_file_check_rows(const zarr_file *self, uint64_t rows, stoker_error *error);

/* The range of one of its chunks, of a size that a chunk may have; empty if the chunk is fill. */
stoker_status zarr_file_locate(const zarr_file *self, const grid *array, size_t chunk,
                               stoker_range *range, stoker_error *error);

/* What a chunk that is not there comes to. */
stoker_status zarr_allow_missing(const grid *array, stoker_error *error);

#endif
