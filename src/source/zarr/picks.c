#include "source/zarr/picks.h"

#include "base/status.h"

#include <inttypes.h>

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

/* A stable radix sort. The result lies in either of the two lists. */
static pick *sort(pick *list, pick *spare, size_t count, uint64_t highest) {
    for (unsigned shift = 0; shift < 64 && highest >> shift; shift += DIGIT_BITS) {
        size_t starts[DIGITS + 1] = {0};
        for (size_t index = 0; index < count; index++) {
            starts[(list[index].row >> shift) % DIGITS + 1]++;
        }
        for (size_t digit = 1; digit < DIGITS; digit++) {
            starts[digit] += starts[digit - 1];
        }
        for (size_t index = 0; index < count; index++) {
            spare[starts[(list[index].row >> shift) % DIGITS]++] = list[index];
        }
        pick *const sorted = spare;
        spare = list;
        list = sorted;
    }
    return list;
}

static stoker_status fail_outside(uint64_t row, uint64_t limit, stoker_error *error) {
    return FAIL(error, STOKER_INVALID, "there is no row %" PRId64 " among %" PRIu64, (int64_t)row,
                limit);
}

stoker_status picks_init(picks *self, stoker_zarr_rows rows, uint64_t limit, stoker_error *error) {
    *self = (picks){.first = rows.first, .count = rows.count};
    if (rows.count == 0) {
        return STOKER_OK;
    }
    if (!rows.list) {
        const bool inside = rows.first < limit && rows.count <= limit - rows.first;
        return inside ? STOKER_OK : fail_outside(MAX(rows.first, limit), limit, error);
    }
    self->memory = stoker_buffer_lend(2 * rows.count * sizeof(pick));
    if (!self->memory) {
        return FAIL_NO_MEMORY(error);
    }
    pick *const list = (pick *)stoker_buffer_data(self->memory);
    uint64_t highest = 0;
    bool ascending = true;
    for (size_t slot = 0; slot < rows.count; slot++) {
        const uint64_t row = rows.list[slot];
        list[slot] = (pick){row, slot};
        ascending &= row >= highest;
        highest = MAX(highest, row);
    }
    if (highest >= limit) {
        return fail_outside(highest, limit, error);
    }
    self->list = ascending ? list : sort(list, list + rows.count, rows.count, highest);
    return STOKER_OK;
}

size_t picks_find(const picks *self, uint64_t row) {
    stretch open = {0, self->count};
    while (open.from < open.to) {
        const size_t middle = open.from + (open.to - open.from) / 2;
        if (picks_at(self, middle).row < row) {
            open.from = middle + 1;
        } else {
            open.to = middle;
        }
    }
    return open.from;
}

void picks_release(picks *self) {
    stoker_buffer_release(self->memory);
    *self = (picks){0};
}
