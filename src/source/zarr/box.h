/* Copies a box of items into an array in C order. */
#ifndef STOKER_SOURCE_ZARR_BOX_H
#define STOKER_SOURCE_ZARR_BOX_H

#include "stoker.h"

typedef struct box {
    size_t axes;
    size_t item_size;
    size_t extents[STOKER_CHUNK_MAX_AXES];
    size_t steps[STOKER_CHUNK_MAX_AXES]; /* in bytes, of the array that it is copied into */

    /* NULL, or what sees each stretch of neighbouring items once it is in its place. */
    void (*finish)(void *context, uint8_t *items, size_t count);
    void *context;
} box;

typedef struct box_source {
    const uint8_t *start;
    const size_t *steps;
    size_t swapped; /* 0, or the size of the numbers whose bytes are to be reversed */
} box_source;

/* Sets the extents and the steps to those of a whole array. */
void box_make_dense(box *self, const uint64_t *extents);

void box_copy(const box *self, box_source from, uint8_t *to);

#endif
