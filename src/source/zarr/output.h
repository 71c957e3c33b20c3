/* Where a new shard's bytes go: to a file, or into a buffer that grows. */
#ifndef STOKER_SOURCE_ZARR_OUTPUT_H
#define STOKER_SOURCE_ZARR_OUTPUT_H

#include "kernel/kernels.h"

/* All zeros is one that can only be released. */
typedef struct output {
    const kernels *table;
    bool is_file;
    bool eager; /* as in stoker_zarr_writing */
    int descriptor;
    stoker_buffer *buffer;
    size_t buffered;
    uint64_t size;
    uint32_t sum; /* of the bytes since the last output_put_sum */
} output;

/* The path may be NULL. Release the output after a failure too. */
stoker_status output_open(output *self, const char *path, size_t expected, bool eager,
                          stoker_error *error);

stoker_status output_put(output *self, stoker_bytes bytes, stoker_error *error);

/* Adds the checksum of the bytes since the last one, or since output_restart_sum. */
stoker_status output_put_sum(output *self, stoker_error *error);
void output_restart_sum(output *self);

/* Closes the file, or moves the buffer to the shard. */
stoker_status output_finish(output *self, stoker_zarr_shard *shard, stoker_error *error);

void output_release(output *self);

#endif
