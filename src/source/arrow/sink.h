/* Takes a leaf's items in order, and casts and stores those that fall in one thread's window. */
#ifndef STOKER_SOURCE_ARROW_SINK_H
#define STOKER_SOURCE_ARROW_SINK_H

#include "kernel/kernels.h"
#include "source/arrow/chunk.h"

/* Places are counted in items of the whole result. */
typedef struct item_sink {
    const route *way;
    const kernels *kernels;
    uint8_t *result;
    uint64_t place; /* of the next item */
    span window;
    bool streaming;
    stoker_error *error;
} item_sink;

/* Items that are all valid. */
stoker_status sink_put(item_sink *self, number_run items);

/* The numbers at some positions of the last layer's array. */
stoker_status sink_put_array(item_sink *self, const arrow_array *array, span positions);

/* Likewise for a dictionary's indices, whose array of numbers follows theirs. */
stoker_status sink_put_looked_up(item_sink *self, const arrow_array *indices, span positions);

stoker_status sink_put_nulls(item_sink *self, uint64_t count);
void sink_put_padding(item_sink *self, uint64_t count);

#endif
