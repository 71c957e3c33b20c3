#include "engine/inline.h"

#include "engine/mixing.h"

/* Each thread keeps a worker between calls, so that its scratch memory is already paged in. */
static pthread_key_t idle_worker;
static bool have_key;
static pthread_once_t key_once = PTHREAD_ONCE_INIT;

static void destroy_idle(void *idle) {
    worker_destroy(idle);
}

static void make_key(void) {
    have_key = pthread_key_create(&idle_worker, destroy_idle) == 0;
}

static worker *borrow(void) {
    pthread_once(&key_once, make_key);
    worker *const idle = have_key ? pthread_getspecific(idle_worker) : NULL;
    if (!idle) {
        return worker_create();
    }
    pthread_setspecific(idle_worker, NULL);
    return idle;
}

static void give_back(worker *self) {
    worker_forget(self);
    if (!have_key || pthread_getspecific(idle_worker) ||
        pthread_setspecific(idle_worker, self) != 0) {
        worker_destroy(self);
    }
}

stoker_status inline_run(const assignment *work, stoker_batch *batch, stoker_error *error) {
    worker *const self = borrow();
    if (!self) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t first = 0; first < batch->count; first += LONGEST_RUN) {
        worker_run(self, work, batch, first, MIN(first + LONGEST_RUN, batch->count));
    }
    give_back(self);
    if (mixing_begin(batch)) {
        mixing_work(batch);
    }
    batch_finish(batch);
    return STOKER_OK;
}
