#include "base/crate.h"

#include "base/numbers.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { SMALLEST_CRATE = 64 << 10, USUAL_CRATE = 4 << 20, GAP = CACHE_LINE };

struct crate {
    crate *older;
    stoker_allocator allocator;
    uint8_t *memory;
    size_t capacity;
    atomic_size_t claimed; /* may pass the capacity */
};

/* Powers of two, so that an allocator can reuse them. */
static crate *crate_create(crate *older, stoker_allocator allocator, size_t size, size_t expected) {
    const size_t wanted = size < USUAL_CRATE / expected ? size * expected : USUAL_CRATE;
    size_t capacity = SMALLEST_CRATE;
    while (capacity < MAX(wanted, size + GAP)) {
        capacity *= 2;
    }
    crate *const made = malloc(sizeof *made);
    uint8_t *const memory = made ? allocator.allocate(allocator.context, capacity) : NULL;
    if (!memory) {
        free(made);
        return NULL;
    }
    *made = (crate){older, allocator, memory, capacity, GAP};
    return made;
}

uint8_t *crates_claim(crate *_Atomic *newest, pthread_mutex_t *lock, stoker_allocator allocator,
                      size_t size, size_t expected) {
    for (bool possible = size <= PTRDIFF_MAX / 4; possible;) {
        crate *const open = atomic_load(newest);
        const size_t start = open ? atomic_fetch_add(&open->claimed, size) : 0;
        if (open && start + size <= open->capacity) {
            return open->memory + start;
        }
        pthread_mutex_lock(lock);
        if (atomic_load(newest) == open) {
            crate *const made = crate_create(open, allocator, size, expected);
            possible = made != NULL;
            atomic_store(newest, made ? made : open);
        }
        pthread_mutex_unlock(lock);
    }
    return NULL;
}

void crates_release(crate *newest) {
    while (newest) {
        crate *const older = newest->older;
        newest->allocator.release(newest->allocator.context, newest->memory, newest->capacity);
        free(newest);
        newest = older;
    }
}
