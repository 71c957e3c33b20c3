#include "base/arena.h"

#include "base/numbers.h"

#include <stdbool.h>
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
    size_t size;
};

static void *allocate_overflow(arena *memory, size_t size) {
    void *start = NULL;
    if (posix_memalign(&start, CACHE_LINE, CACHE_LINE + size) != 0) {
        return NULL;
    }
    struct arena_overflow *const link = start;
    *link = (struct arena_overflow){memory->overflow, size};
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

static bool holds(const struct arena_overflow *link, const void *pointer) {
    return (uintptr_t)pointer - ((uintptr_t)link + CACHE_LINE) < link->size;
}

void arena_keep_only(arena *memory, arena_mark mark, const void *kept, const void *also_kept) {
    for (struct arena_overflow **place = &memory->overflow; *place != mark.overflow;) {
        struct arena_overflow *const link = *place;
        if (holds(link, kept) || holds(link, also_kept)) {
            place = &link->next;
        } else {
            *place = link->next;
            free(link);
        }
    }
}

void arena_rewind(arena *memory, arena_mark mark) {
    arena_keep_only(memory, mark, NULL, NULL);
    memory->wanted = MAX(memory->wanted, memory->used + memory->overflow_bytes);
    memory->used = mark.used;
    memory->overflow_bytes = mark.overflow_bytes;
}

void arena_reset(arena *memory) {
    arena_rewind(memory, (arena_mark){0});
    const size_t needed = memory->wanted;
    memory->wanted = 0;
    if (needed > memory->capacity && memory->capacity < largest_block) {
        const size_t capacity = MIN(ROUND_UP(needed + needed / 4, CACHE_LINE), largest_block);
        free(memory->block);
        memory->block = aligned_alloc(CACHE_LINE, capacity);
        memory->capacity = memory->block ? capacity : 0;
    }
}

void arena_release(arena *memory) {
    arena_rewind(memory, (arena_mark){0});
    free(memory->block);
    *memory = (arena){0};
}
