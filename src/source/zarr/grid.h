/* How an array is cut into files and chunks, and the loop that works through them. */
#ifndef STOKER_SOURCE_ZARR_GRID_H
#define STOKER_SOURCE_ZARR_GRID_H

#include "base/team.h"
#include "source/zarr/chunk.h"

#include <limits.h>

#define MOST_ITEMS (UINT64_C(1) << 62)

enum { MOST_CHUNKS_IN_FILE = 1 << 24 };

/* An array, checked, with what follows from it. */
typedef struct grid {
    const stoker_zarr_array *array;
    chunk_layout chunk;
    size_t axes;
    uint64_t chunk_rows;
    uint64_t file_rows;
    uint64_t chunks[STOKER_CHUNK_MAX_AXES];  /* that reach into the array, on each axis */
    uint64_t in_file[STOKER_CHUNK_MAX_AXES]; /* chunks of one file, on each axis */
    size_t chunks_in_file;
    size_t index_bytes; /* with its checksums; 0 without shards */
    bool whole_rows;    /* a chunk's items are rows of the array, as they are to be handed over */
} grid;

stoker_status grid_init(grid *self, const stoker_zarr_array *array, stoker_error *error);

/* The path of the file at a position. False if it is too long. */
bool grid_path(const grid *self, const uint64_t *position, char path[PATH_MAX]);

/* Puts the file's position and the rows before the message, and passes the status on. */
stoker_status grid_blame(const grid *self, const uint64_t *position, uint64_t first_row,
                         uint64_t last_row, stoker_status status, stoker_error *error);

/* As team_run, and asks the array's hook now and then whether to stop. */
stoker_status grid_run(const grid *self, size_t threads, size_t parts, team_task task,
                       void *context, stoker_error *error);

#endif
