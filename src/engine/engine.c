/* The threads, and the calls that give them batches. */
#define _GNU_SOURCE /* NOLINT: for pthread_setname_np */

#include "engine/inline.h"
#include "engine/mixing.h"
#include "engine/queue.h"

#include <stdlib.h>

typedef struct thread {
    stoker_engine *engine;
    worker *hands;
    pthread_t handle;
} thread;

struct stoker_engine {
    assignment work;
    thread *threads;
    size_t thread_count;
    batch_queue queue;

    pthread_mutex_t stop_lock; /* makes a second caller of stop wait for the first */
    bool stopped;
};

static _Thread_local bool on_worker;

bool stoker_on_worker(void) {
    return on_worker;
}

/* True for the thread that finishes the last sample. */
static bool load_samples(const thread *self, stoker_batch *batch) {
    stoker_engine *const engine = self->engine;
    const size_t run = MIN(DIVIDE_UP(batch->count, engine->work.options.threads), LONGEST_RUN);
    const size_t calls = atomic_load(&engine->queue.calls);
    size_t first = 0;
    size_t end = 0;
    while (atomic_load(&engine->queue.calls) == calls &&
           phase_claim(&batch->samples, run, &first, &end)) {
        worker_run(self->hands, &engine->work, batch, first, end);
        if (phase_finish(&batch->samples, end - first)) {
            return true;
        }
    }
    return false;
}

/* True for the thread that finishes the batch. */
static bool work_on(const thread *self, stoker_batch *batch) {
    if (load_samples(self, batch)) {
        if (!mixing_begin(batch)) {
            return true;
        }
        queue_call_for_help(&self->engine->queue);
    }
    if (!phase_has_work(&batch->stripes)) {
        return false;
    }
    stopwatch *const watch = &self->hands->images.space.watch;
    stopwatch_start(watch, STOKER_STAGE_MIX);
    const bool last = mixing_work(batch);
    stopwatch_charge(watch);
    return last;
}

static void *thread_main(void *argument) {
    const thread *const self = argument;
    on_worker = true;
    for (stoker_batch *batch; (batch = queue_await_work(&self->engine->queue));) {
        if (work_on(self, batch)) {
            queue_complete(&self->engine->queue, batch);
        }
        batch_drop(batch);
    }
    worker_rest(self->hands);
    return NULL;
}

static stoker_status start_threads(stoker_engine *engine, stoker_error *error) {
    const size_t wanted = engine->work.options.threads;
    engine->threads = calloc(wanted + 1, sizeof *engine->threads);
    if (!engine->threads) {
        return FAIL_NO_MEMORY(error);
    }
    for (; engine->thread_count < wanted; engine->thread_count++) {
        thread *const next = &engine->threads[engine->thread_count];
        *next = (thread){.engine = engine, .hands = worker_create()};
        if (!next->hands) {
            return FAIL_NO_MEMORY(error);
        }
        next->hands->blocks.limit = open_blocks_share(wanted);
        if (pthread_create(&next->handle, NULL, thread_main, next) != 0) {
            worker_destroy(next->hands);
            return FAIL(error, STOKER_NO_MEMORY, "the system refused thread %zu of %zu",
                        engine->thread_count + 1, wanted);
        }
#ifdef __linux__
        /* From here, since on a busy machine the others may do a batch before it first runs. */
        pthread_setname_np(next->handle, "stoker");
#endif
    }
    return STOKER_OK;
}

stoker_status stoker_engine_create(const stoker_engine_options *options, stoker_engine **engine,
                                   stoker_error *error) {
    const char *level = NULL;
    *engine = NULL;
    RETURN_IF_FAILED(stoker_simd_level(&level, error));
    stoker_engine *const made = calloc(1, sizeof *made);
    if (!made) {
        return FAIL_NO_MEMORY(error);
    }
    queue_init(&made->queue);
    pthread_mutex_init(&made->stop_lock, NULL);
    stoker_status status = assignment_init(&made->work, options, error);
    if (status == STOKER_OK) {
        status = start_threads(made, error);
    }
    if (status != STOKER_OK) {
        stoker_engine_destroy(made);
        return status;
    }
    *engine = made;
    return STOKER_OK;
}

void stoker_engine_stop(stoker_engine *engine) {
    queue_close(&engine->queue);

    pthread_mutex_lock(&engine->stop_lock);
    if (!engine->stopped) {
        for (size_t index = 0; index < engine->thread_count; index++) {
            pthread_join(engine->threads[index].handle, NULL);
        }
        for (size_t field = 0; field < engine->work.options.field_count; field++) {
            if (engine->work.pools[field]) {
                pool_drain(engine->work.pools[field]);
            }
        }
        engine->stopped = true;
    }
    pthread_mutex_unlock(&engine->stop_lock);
}

void stoker_engine_destroy(stoker_engine *engine) {
    if (!engine) {
        return;
    }
    stoker_engine_stop(engine);
    for (size_t index = 0; index < engine->thread_count; index++) {
        worker_destroy(engine->threads[index].hands);
    }
    free(engine->threads);
    assignment_release(&engine->work);
    pthread_mutex_destroy(&engine->stop_lock);
    queue_release(&engine->queue);
    free(engine);
}

stoker_stats stoker_engine_stats(stoker_engine *engine) {
    stoker_stats stats = {.cache_bytes = atomic_load(&engine->work.budget.used)};
    for (size_t index = 0; index < engine->thread_count; index++) {
        stopwatch *const watch = &engine->threads[index].hands->images.space.watch;
        stats.surveyed += atomic_load(&engine->threads[index].hands->surveyed);
        for (int stage = 0; stage < STOKER_STAGE_COUNT; stage++) {
            stats.stage_ns[stage] += atomic_load(&watch->total_ns[stage]);
        }
    }
    for (size_t field = 0; field < engine->work.options.field_count; field++) {
        stats.pool_bytes += engine->work.pools[field] ? pool_bytes(engine->work.pools[field]) : 0;
    }
    return stats;
}

stoker_status stoker_engine_submit(stoker_engine *engine, const stoker_item *items, size_t count,
                                   bool urgent, stoker_batch **batch, stoker_error *error) {
    return stoker_engine_submit_mixed(engine, items, count, urgent, NULL, batch, error);
}

stoker_status stoker_engine_submit_mixed(stoker_engine *engine, const stoker_item *items,
                                         size_t count, bool urgent, const stoker_mixing *mixing,
                                         stoker_batch **batch, stoker_error *error) {
    return stoker_engine_submit_fetched(engine, items, count, urgent, mixing, (stoker_fetched){0},
                                        batch, error);
}

static stoker_status make_batch(const stoker_engine *engine, const stoker_item *items, size_t count,
                                stoker_batch **made, stoker_error *error) {
    if (count == 0) {
        return FAIL(error, STOKER_INVALID, "a batch needs a sample");
    }
    for (size_t slot = 0; slot < count; slot++) {
        RETURN_IF_FAILED(assignment_check_item(&engine->work, items[slot], error));
    }
    *made = batch_create(items, count, engine->work.options.field_count);
    return *made ? STOKER_OK : FAIL_NO_MEMORY(error);
}

stoker_status stoker_engine_submit_fetched(stoker_engine *engine, const stoker_item *items,
                                           size_t count, bool urgent, const stoker_mixing *mixing,
                                           stoker_fetched fetched, stoker_batch **batch,
                                           stoker_error *error) {
    *batch = NULL;
    stoker_batch *made = NULL;
    stoker_status status = make_batch(engine, items, count, &made, error);
    if (status != STOKER_OK) {
        fetched_release(fetched);
        return status;
    }
    made->fetched = fetched;
    status = mixing ? mixing_of_fields(made, &engine->work, mixing, error) : STOKER_OK;
    if (status == STOKER_OK) {
        status = engine->thread_count ? queue_add(&engine->queue, made, urgent, error)
                                      : inline_run(&engine->work, made, error);
    }
    if (status != STOKER_OK) {
        batch_drop(made);
        return status;
    }
    *batch = made;
    return STOKER_OK;
}

/* The wait is only for stripes that workers have in hand, so a busy worker delays nothing. */
static stoker_status mix_with_help(stoker_engine *engine, stoker_batch *batch,
                                   stoker_error *error) {
    if (!engine) {
        mixing_work(batch);
        return STOKER_OK;
    }
    RETURN_IF_FAILED(queue_add(&engine->queue, batch, true, error));
    if (mixing_work(batch)) {
        queue_complete(&engine->queue, batch);
    }
    stoker_batch_wait(batch, -1);
    return batch->mixed ? STOKER_OK : FAIL(error, STOKER_CANCELLED, "the loader is closed");
}

stoker_status stoker_engine_mix(stoker_engine *engine, const stoker_stack *stacks,
                                size_t stack_count, size_t images, stoker_mixes mixes,
                                stoker_error *error) {
    stoker_batch *const batch = batch_create(NULL, 0, 0);
    if (!batch) {
        return FAIL_NO_MEMORY(error);
    }
    stoker_status status =
        mixer_init_stacks(&batch->mix, mixes, stacks, stack_count, images, error);
    if (status == STOKER_OK && mixing_begin(batch)) {
        status = mix_with_help(engine, batch, error);
    }
    batch_drop(batch);
    return status;
}
