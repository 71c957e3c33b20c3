/* Makes one shard from new rows and from what the present shard keeps. */
#ifndef STOKER_SOURCE_ZARR_MAKER_H
#define STOKER_SOURCE_ZARR_MAKER_H

#include "source/zarr/grid.h"
#include "source/zarr/picks.h"

/* What the threads share. */
typedef struct writing {
    grid array;
    picks rows;
    const stoker_zarr_writing *given;
} writing;

stoker_status make_shard(const writing *job, stoker_zarr_shard *shard, stoker_error *error);

#endif
