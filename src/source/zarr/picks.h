/* The rows that a caller has named, in ascending order. */
#ifndef STOKER_SOURCE_ZARR_PICKS_H
#define STOKER_SOURCE_ZARR_PICKS_H

#include "base/numbers.h"
#include "stoker.h"

typedef struct pick {
    uint64_t row;
    size_t slot; /* its place among the caller's rows; those of a repeated row ascend */
} pick;

typedef struct picks {
    pick *list; /* NULL for a range */
    uint64_t first;
    size_t count;
    stoker_buffer *memory;
} picks;

/* The picks from one number up to another. */
typedef struct stretch {
    size_t from;
    size_t to;
} stretch;

/* Fails unless all rows are below the limit. Release it after a failure too. */
stoker_status picks_init(picks *self, stoker_zarr_rows rows, uint64_t limit, stoker_error *error);
void picks_release(picks *self);

/* How many picks are of the rows below this one. */
size_t picks_find(const picks *self, uint64_t row);

static inline pick picks_at(const picks *self, size_t number) {
    return self->list ? self->list[number] : (pick){self->first + number, number};
}

/* Where the stretch's picks of the rows below this one end; quick if they are few. */
static inline size_t picks_below(const picks *self, stretch among, uint64_t row) {
    if (!self->list) {
        return row < self->first ? among.from : CLAMP(row - self->first, among.from, among.to);
    }
    while (among.from < among.to && self->list[among.from].row < row) {
        among.from++;
    }
    return among.from;
}

/* How many picks at the start of the stretch, which has some, are neighbours in row and slot. */
static inline size_t picks_run(const picks *self, stretch among) {
    if (!self->list) {
        return among.to - among.from;
    }
    const pick *const start = &self->list[among.from];
    size_t length = 1;
    while (among.from + length < among.to && start[length].row == start->row + length &&
           start[length].slot == start->slot + length) {
        length++;
    }
    return length;
}

#endif
