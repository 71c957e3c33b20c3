/* For LD_PRELOAD, with glibc: fails a chosen allocation or new thread of the watched code. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-*,readability-*) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

enum { MOST_RANGES = 32 };
static uintptr_t starts[MOST_RANGES];
static uintptr_t ends[MOST_RANGES];
static atomic_int ranges;
static atomic_long seen;
static atomic_long first_failing = -1;
static atomic_long last_failing = -1;

void watch_code(uintptr_t start, uintptr_t end) {
    starts[ranges] = start;
    ends[ranges] = end;
    ranges++;
}

/* Counts anew from 0, and returns the count so far. */
long fail_between(long first, long last) {
    first_failing = first;
    last_failing = last;
    return atomic_exchange(&seen, 0);
}

static bool fails(const void *caller) {
    for (int index = 0; index < ranges; index++) {
        if (starts[index] <= (uintptr_t)caller && (uintptr_t)caller < ends[index]) {
            const long number = seen++;
            if (first_failing <= number && number <= last_failing) {
                errno = ENOMEM;
                return true;
            }
        }
    }
    return false;
}

#define FAILS() fails(__builtin_return_address(0))

void *malloc(size_t size) {
    return FAILS() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return FAILS() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size) {
    return FAILS() ? NULL : __libc_realloc(block, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    return FAILS() ? NULL : __libc_memalign(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    void *const made = FAILS() ? NULL : __libc_memalign(alignment, size);
    if (!made) {
        return ENOMEM;
    }
    *block = made;
    return 0;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument) {
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *) = NULL;
    *(void **)&create = dlsym(RTLD_NEXT, "pthread_create");
    return FAILS() ? EAGAIN : create(thread, attributes, run, argument);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-*,readability-*) */
