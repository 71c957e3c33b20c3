#include "base/depot.h"

#include "base/buffer.h"
#include "base/numbers.h"

#include <time.h>

enum {
    LEAST_KEPT = 1 << 15, /* malloc reuses smaller ones well enough */
    STEP_BITS = 2,
    STEPS = 1 << STEP_BITS, /* classes of size in each doubling */
    CLASSES = 64 * STEPS,
    SWEEP_SECONDS = 5,
    SLACK_BYTES = 64 << 20,
};

typedef enum age { RECENT, STALE, AGES } age;

static struct {
    pthread_mutex_t lock;
    stoker_buffer *spares[AGES][CLASSES];
    size_t spare_bytes;
    size_t lent_bytes;
    size_t most_lent; /* at once, since the sweeper last found nothing to keep */
    bool has_sweeper;
} depot = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The first class that is large enough. */
static size_t class_of(size_t size) {
    const size_t shift = 63 - STEP_BITS - (size_t)__builtin_clzll(size - 1);
    return shift * STEPS + ((size - 1) >> shift) + 1 - STEPS;
}

static size_t capacity_of(size_t size_class) {
    return (STEPS + size_class % STEPS) << (size_class / STEPS);
}

static void push(stoker_buffer **list, stoker_buffer *buffer) {
    buffer->next_spare = *list;
    *list = buffer;
}

/* Under the lock. */
static stoker_buffer *pop_spare(stoker_buffer **list) {
    stoker_buffer *const buffer = *list;
    *list = buffer->next_spare;
    depot.spare_bytes -= buffer->capacity;
    return buffer;
}

/* Under the lock. Moves spares of one age to a list, until the depot has no more than `kept`. */
static void evict(age which, size_t kept, stoker_buffer **evicted) {
    for (size_t size_class = 0; size_class < CLASSES; size_class++) {
        while (depot.spares[which][size_class] && depot.spare_bytes > kept) {
            push(evicted, pop_spare(&depot.spares[which][size_class]));
        }
    }
}

/* Not under the lock, since unmapping gigabytes takes a while. */
static void free_all(stoker_buffer *list) {
    while (list) {
        stoker_buffer *const next = list->next_spare;
        buffer_free(list);
        list = next;
    }
}

static void lock(void) {
    pthread_mutex_lock(&depot.lock);
}

static void unlock(void) {
    pthread_mutex_unlock(&depot.lock);
}

static void shrink_to(size_t kept) {
    stoker_buffer *evicted = NULL;
    lock();
    evict(STALE, kept, &evicted);
    evict(RECENT, kept, &evicted);
    unlock();
    free_all(evicted);
}

/* While a child has the spares' pages too, the parent must copy each one that it writes to. */
static void start_afresh_in_child(void) {
    depot.has_sweeper = false;
    unlock();
    shrink_to(0);
}

static void prepare_for_forks(void) {
    pthread_atfork(lock, unlock, start_afresh_in_child);
}

void depot_sweep(void) {
    stoker_buffer *evicted = NULL;
    lock();
    evict(STALE, 0, &evicted);
    memcpy(depot.spares[STALE], depot.spares[RECENT], sizeof depot.spares[RECENT]);
    memset(depot.spares[RECENT], 0, sizeof depot.spares[RECENT]);
    unlock();
    free_all(evicted);
}

static void *keep_sweeping(void *unused) {
    for (bool needed = true; needed;) {
        for (struct timespec left = {.tv_sec = SWEEP_SECONDS}; nanosleep(&left, &left) != 0;) {
        }
        depot_sweep();
        lock();
        needed = depot.has_sweeper = depot.spare_bytes > 0;
        depot.most_lent = needed ? depot.most_lent : depot.lent_bytes;
        unlock();
    }
    return unused;
}

/* Under the lock. A spare may be up to twice the size, so that batches of varying size share it. */
static stoker_buffer *find_spare(size_t least) {
    for (size_t size_class = least; size_class <= least + STEPS; size_class++) {
        for (age which = RECENT; which < AGES; which++) {
            if (depot.spares[which][size_class]) {
                return pop_spare(&depot.spares[which][size_class]);
            }
        }
    }
    return NULL;
}

static stoker_buffer *borrow(size_t size_class) {
    const size_t capacity = capacity_of(size_class);
    lock();
    stoker_buffer *buffer = find_spare(size_class);
    const size_t lent = depot.lent_bytes + capacity;
    const size_t most_lent = MAX(depot.most_lent, lent);
    unlock();
    if (!buffer) {
        /* Whatever the sizes do, the depot holds about twice what its users have needed at once. */
        shrink_to(2 * most_lent + SLACK_BYTES - lent);
        buffer = buffer_allocate(capacity, capacity >= LEAST_MAPPED);
    }
    if (!buffer) {
        shrink_to(0);
        buffer = buffer_allocate(capacity, capacity >= LEAST_MAPPED);
    }
    return buffer;
}

stoker_buffer *stoker_buffer_lend(size_t size) {
    if (size < LEAST_KEPT || size > PTRDIFF_MAX / 4) {
        return buffer_create(size);
    }
    static pthread_once_t prepared = PTHREAD_ONCE_INIT;
    pthread_once(&prepared, prepare_for_forks);
    stoker_buffer *const buffer = borrow(class_of(size));
    if (buffer) {
        buffer->size = size;
        buffer->from_depot = true;
        lock();
        depot.lent_bytes += buffer->capacity;
        depot.most_lent = MAX(depot.most_lent, depot.lent_bytes);
        unlock();
    }
    return buffer;
}

void depot_take_back(stoker_buffer *buffer) {
    lock();
    depot.lent_bytes -= buffer->capacity;
    pthread_t sweeper;
    if (!depot.has_sweeper && pthread_create(&sweeper, NULL, keep_sweeping, NULL) == 0) {
        pthread_detach(sweeper);
        depot.has_sweeper = true;
    }
    const bool kept = depot.has_sweeper;
    if (kept) {
        push(&depot.spares[RECENT][class_of(buffer->capacity)], buffer);
        depot.spare_bytes += buffer->capacity;
    }
    unlock();
    if (!kept) {
        buffer_free(buffer);
    }
}

size_t depot_spare_bytes(void) {
    lock();
    const size_t bytes = depot.spare_bytes;
    unlock();
    return bytes;
}
