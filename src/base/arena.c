#include "base/arena.h"

#include "base/numbers.h"

#include <stdlib.h>

#if defined(STOKER_SANITIZED)
/* With no block every allocation is a malloc of its own, whose ends the sanitizer guards. */
static const size_t largest_block = 0;
#else
/* One huge sample must not pin its memory for the rest of the run. */
static const size_t largest_block = (size_t)64 << 20;
#endif

/* Lies one cache line before the memory that it tracks. */
struct arena_overflow {
    struct arena_overflow *next;
};

static void *allocate_overflow(arena *memory, size_t size) {
    void *start = NULL;
    if (posix_memalign(&start, CACHE_LINE, CACHE_LINE + size) != 0) {
        return NULL;
    }
    struct arena_overflow *const link = start;
    link->next = memory->overflow;
    memory->overflow = link;
    memory->overflow_bytes += ROUND_UP(size, CACHE_LINE);
    return (uint8_t *)start + CACHE_LINE;
}

void *arena_allocate(arena *memory, size_t count, size_t item_size) {
    size_t size = 0;
    if (__builtin_mul_overflow(count, item_size, &size) || size > PTRDIFF_MAX / 2) {
        return NULL;
    }
    const size_t rounded = ROUND_UP(size, CACHE_LINE);
    if (!memory->block || rounded > memory->capacity - memory->used) {
        return allocate_overflow(memory, size);
    }
    memory->used += rounded;
    return memory->block + memory->used - rounded;
}

static void free_overflow(arena *memory) {
    while (memory->overflow) {
        struct arena_overflow *const next = memory->overflow->next;
        free(memory->overflow);
        memory->overflow = next;
    }
    memory->overflow_bytes = 0;
}

void arena_rewind(arena *memory, size_t used) {
    memory->rewound = MAX(memory->rewound, memory->used);
    memory->used = used;
}

void arena_reset(arena *memory) {
    arena_rewind(memory, 0);
    const size_t needed = memory->rewound + memory->overflow_bytes;
    free_overflow(memory);
    memory->rewound = 0;
    if (needed > memory->capacity && memory->capacity < largest_block) {
        const size_t capacity = MIN(ROUND_UP(needed + needed / 4, CACHE_LINE), largest_block);
        free(memory->block);
        memory->block = aligned_alloc(CACHE_LINE, capacity);
        memory->capacity = memory->block ? capacity : 0;
    }
}

void arena_release(arena *memory) {
    free_overflow(memory);
    free(memory->block);
    *memory = (arena){0};
}
