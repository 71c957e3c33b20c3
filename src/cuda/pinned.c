#include "cuda/pinned.h"

#include "base/numbers.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { SIZE_CLASSES = 64 };

/* Lies in the block itself. */
typedef struct spare {
    struct spare *next;
} spare;

struct pinned_ring {
    const card *gpu;
    pid_t process;
    pthread_mutex_t lock;
    size_t claims; /* the creator's, and one a loan */
    bool drained;
    spare *spares[SIZE_CLASSES]; /* by the logarithm of their size */
    uint64_t spare_bytes;
    uint64_t lent_bytes;
    uint64_t most_lent_bytes;
};

pinned_ring *pinned_create(const card *gpu) {
    pinned_ring *const self = malloc(sizeof *self);
    if (self) {
        *self = (pinned_ring){.gpu = gpu, .process = getpid(), .claims = 1};
        pthread_mutex_init(&self->lock, NULL);
    }
    return self;
}

static void unpin(const pinned_ring *self, void *memory) {
    const CUstreamCaptureMode entered = card_enter(self->gpu);
    driver.cuMemFreeHost(memory);
    card_leave(entered);
}

static void *pin(const pinned_ring *self, size_t size) {
    void *memory = NULL;
    const CUstreamCaptureMode entered = card_enter(self->gpu);
    const CUresult result = driver.cuMemHostAlloc(&memory, size, 0);
    card_leave(entered);
    return result == CUDA_SUCCESS ? memory : NULL;
}

/* NULL if there is none. */
static spare *take_spare(pinned_ring *self, int size_class) {
    pthread_mutex_lock(&self->lock);
    spare *const taken = self->spares[size_class];
    if (taken) {
        self->spares[size_class] = taken->next;
        self->spare_bytes -= UINT64_C(1) << size_class;
    }
    pthread_mutex_unlock(&self->lock);
    return taken;
}

static void *lend(void *context, size_t size) {
    pinned_ring *const self = context;
    void *memory = take_spare(self, __builtin_ctzll(size));
    memory = memory ? memory : pin(self, size);
    if (memory) {
        pthread_mutex_lock(&self->lock);
        self->claims++;
        self->lent_bytes += size;
        self->most_lent_bytes = MAX(self->most_lent_bytes, self->lent_bytes);
        pthread_mutex_unlock(&self->lock);
    }
    return memory;
}

static void drop_claim(pinned_ring *self) {
    pthread_mutex_lock(&self->lock);
    const bool last = --self->claims == 0;
    pthread_mutex_unlock(&self->lock);
    if (last) {
        pthread_mutex_destroy(&self->lock);
        free(self);
    }
}

static void take_back(void *context, void *memory, size_t size) {
    pinned_ring *const self = context;
    /* CUDA does not survive a fork. */
    if (self->process != getpid()) {
        return;
    }
    pthread_mutex_lock(&self->lock);
    self->lent_bytes -= size;
    /* Sizes vary, so the spares that serve every need are more than were ever lent at once. */
    const bool kept = !self->drained && self->spare_bytes + size <= 2 * self->most_lent_bytes;
    if (kept) {
        spare **const first = &self->spares[__builtin_ctzll(size)];
        *(spare *)memory = (spare){*first};
        *first = memory;
        self->spare_bytes += size;
    }
    pthread_mutex_unlock(&self->lock);
    if (!kept) {
        unpin(self, memory);
    }
    drop_claim(self);
}

stoker_allocator pinned_allocator(pinned_ring *self) {
    return (stoker_allocator){lend, take_back, self};
}

uint64_t pinned_bytes(pinned_ring *self) {
    pthread_mutex_lock(&self->lock);
    const uint64_t bytes = self->lent_bytes + self->spare_bytes;
    pthread_mutex_unlock(&self->lock);
    return bytes;
}

void pinned_drain(pinned_ring *self) {
    pthread_mutex_lock(&self->lock);
    self->drained = true;
    pthread_mutex_unlock(&self->lock);
    for (int size_class = 0; size_class < SIZE_CLASSES; size_class++) {
        for (spare *each; (each = take_spare(self, size_class));) {
            unpin(self, each);
        }
    }
}

void pinned_release(pinned_ring *self) {
    if (self) {
        pinned_drain(self);
        drop_claim(self);
    }
}
