/* Scratch memory that is freed all at once. After its first few uses it stops calling malloc. */
#ifndef STOKER_BASE_ARENA_H
#define STOKER_BASE_ARENA_H

#include <stddef.h>
#include <stdint.h>

/* All zeros is an empty arena. One thread uses it at a time. */
typedef struct arena {
    uint8_t *block;
    size_t capacity;
    size_t used;
    size_t rewound; /* the most that was used before a rewind, since the last reset */
    struct arena_overflow *overflow; /* what did not fit the block since the last reset */
    size_t overflow_bytes;
} arena;

/* Room for `count` items, aligned to a cache line and not cleared; NULL if there is none. */
void *arena_allocate(arena *memory, size_t count, size_t item_size);

/* Ends the allocations since `used` had this value. Those that overflowed wait for a reset. */
void arena_rewind(arena *memory, size_t used);

/* Ends every allocation, and grows the block so that as much would fit next time. */
void arena_reset(arena *memory);

void arena_release(arena *memory);

#endif
