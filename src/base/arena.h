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
    size_t wanted; /* the capacity that would have held everything, since the last reset */
    struct arena_overflow *overflow; /* what did not fit the block, the newest first */
    size_t overflow_bytes;
} arena;

/* A moment in an arena's life. Going back to an earlier one ends it. */
typedef struct arena_mark {
    size_t used;
    struct arena_overflow *overflow;
    size_t overflow_bytes;
} arena_mark;

static inline arena_mark arena_now(const arena *memory) {
    return (arena_mark){memory->used, memory->overflow, memory->overflow_bytes};
}

/* Room for `count` items, aligned to a cache line and not cleared; NULL if there is none. */
void *arena_allocate(arena *memory, size_t count, size_t item_size);

/* Ends the allocations since the mark. */
void arena_rewind(arena *memory, arena_mark mark);

/* Likewise, but for those that the two pointers lie in. Only memory beyond the block comes back. */
void arena_keep_only(arena *memory, arena_mark mark, const void *kept, const void *also_kept);

/* Ends every allocation, and grows the block so that as much would fit next time. */
void arena_reset(arena *memory);

void arena_release(arena *memory);

#endif
