/* One thread's share of a read: from the chunks of one file at a time to the caller's rows. */
#ifndef STOKER_SOURCE_ZARR_READER_H
#define STOKER_SOURCE_ZARR_READER_H

#include "source/zarr/file.h"
#include "source/zarr/hold.h"
#include "source/zarr/picks.h"

/* A system call takes about as long as copying so many bytes. */
enum { CALL_BYTES = 4 << 10 };

/* Where each chunk is one vlen item, as it is, the indexes give the items' sizes. So a first pass
 * can measure them, and a second put them straight into their places. */
typedef enum reading_pass {
    PASS_ONLY,
    PASS_MEASURING,
    PASS_PLACING,
} reading_pass;

/* What the threads share. */
typedef struct reading {
    grid array;
    picks rows;
    const stoker_zarr_fetched *fetched;
    box whole; /* the caller's rows */
    uint8_t *to;
    reading_pass pass;
} reading;

/* Some picks that lie in one file, and one of several slices of the chunks across them. */
typedef struct file_part {
    stretch picked;
    size_t column; /* numbers the files across the rows, in C order */
    size_t slice;
    size_t slices;
} file_part;

typedef struct reader reader;

reader *reader_create(const reading *job); /* NULL if memory is short */
void reader_destroy(reader *self);         /* also ends its vlen items; NULL is fine */

/* It keeps the file open for the next call. In the placing pass, STOKER_UNSUPPORTED says that an
 * item was replaced by one of another size. */
stoker_status reader_run(reader *self, file_part part, stoker_error *error);

#endif
