/* Fetches one sample's stored value from a column of any kind. */
#ifndef STOKER_SOURCE_COLUMN_H
#define STOKER_SOURCE_COLUMN_H

#include "source/files.h"

/* A column, with what all workers share while they read it. */
typedef struct column_reader {
    const stoker_column *column;
    uint64_t max_bytes;
    block_mapping *mappings;     /* one a block, if the column is mapped */
    struct chunk_layout *chunks; /* if its values are chunks */
    struct chunk_lookup *lookup; /* if it is a Zarr array */
} column_reader;

/* It lies in the arena, or in memory that lasts as long as the reader or the batch. */
typedef struct stored_value {
    stoker_bytes bytes;
    bool has_shape; /* the bytes are dense pixels, not a file */
    stoker_shape shape;
} stored_value;

stoker_status column_reader_init(column_reader *reader, const stoker_column *column, bool as_image,
                                 uint64_t max_bytes, stoker_error *error);
void column_reader_release(column_reader *reader);

/* `fetched` is the value that the sample's batch brought for this column, or NULL. */
stoker_status column_fetch(const column_reader *reader, uint64_t sample,
                           const stoker_bytes *fetched, open_blocks *open, arena *memory,
                           stored_value *value, stoker_error *error);

/* The entry points that a stored index has for the sample's member, unchecked; or nothing. */
stoker_bytes column_fetch_record(const column_reader *reader, uint64_t sample, open_blocks *open,
                                 arena *memory);

#endif
