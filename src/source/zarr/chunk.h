/* From one stored chunk to its items. */
#ifndef STOKER_SOURCE_ZARR_CHUNK_H
#define STOKER_SOURCE_ZARR_CHUNK_H

#include "base/arena.h"
#include "kernel/kernels.h"
#include "source/zarr/box.h"

enum { CRC_BYTES = 4, VLEN_NUMBER_BYTES = 4, MOST_CODECS = 16 };

/* A format, checked, with what follows from it. A vlen item is held as a stoker_bytes. */
typedef struct chunk_layout {
    const stoker_chunk_format *format;
    stoker_zarr_hook hook;
    const kernels *table;
    bool variable;
    size_t item_size;
    size_t items;
    size_t row_bytes;
    size_t steps[STOKER_CHUNK_MAX_AXES]; /* in bytes, of each axis of the decoded chunk */
    bool dense;                          /* its items are little-endian, and in C order */

    /* The most bytes that there can be after so many codecs; exactly so many, after the first
     * `exact_codecs` of them and if the items are not vlen. */
    uint64_t limits[MOST_CODECS + 1];
    size_t exact_codecs;
} chunk_layout;

stoker_status chunk_layout_init(chunk_layout *self, const stoker_chunk_format *format,
                                stoker_zarr_hook hook, stoker_error *error);

/* Before memory is spent on reading it. */
stoker_status chunk_check_size(const chunk_layout *self, uint64_t stored, stoker_error *error);

/* `sum` is the kernel's, of the bytes before the stored one. */
stoker_status chunk_check_sum(uint32_t sum, const uint8_t *stored, stoker_error *error);

/* Gives the items, which lie in `stored`, in the arena or, if that is not NULL, in `to`, which is
 * for items of a fixed size. */
stoker_status chunk_decode(const chunk_layout *self, stoker_bytes stored, arena *memory,
                           uint8_t *to, const uint8_t **items, stoker_error *error);

/* One row of a stored chunk, or of fill if that is empty: dense, or the bytes of its vlen item. */
stoker_status chunk_row(const chunk_layout *self, stoker_bytes stored, uint64_t row, arena *memory,
                        stoker_bytes *bytes, stoker_error *error);

/* The chunk's items, or its fill if they are NULL, as the start of a box. */
box_source chunk_source(const chunk_layout *self, const uint8_t *items);

#endif
