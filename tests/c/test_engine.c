/* The engine through the C API alone, on several threads. Under TSan this is the test of races. */
#include "stoker.h"

#include "base/numbers.h"
#include "base/random.h"
#include "check.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { SAMPLES = 96, BATCH = 24, BATCHES = SAMPLES / BATCH, SIDE = 56, LONGEST = 70, BILINEAR = 1 };
enum { IMAGE_BYTES = sizeof(float) * 3 * SIDE * SIDE, BATCH_BYTES = BATCH * IMAGE_BYTES };
enum { IMAGE, LABEL, FIELDS, PATIENCE_MS = 60000, HOOK_CODE = 7 };

static uint8_t pixels[SAMPLES][LONGEST * LONGEST * 3];
static char digits[SAMPLES][4];
static stoker_shape shapes[SAMPLES];
static stoker_bytes images[SAMPLES];
static stoker_bytes labels[SAMPLES];

static const stoker_column columns[FIELDS] = {
    {STOKER_COLUMN_VALUES, SAMPLES, .values = {images, shapes}},
    {STOKER_COLUMN_VALUES, SAMPLES, .values = {labels, NULL}},
};

/* The last is left out by the tests that have no hook. */
static const stoker_operation operations[] = {
    {.name = "random_resized_crop",
     .arguments = (const double[]){SIDE, SIDE, 0.1, 1, 0.75, 1.33, BILINEAR},
     .argument_count = 7,
     .place = 0},
    {.name = "horizontal_flip",
     .arguments = (const double[]){0.5},
     .argument_count = 1,
     .place = 1},
    {.name = "convert",
     .arguments = (const double[]){STOKER_FLOAT32, 0},
     .argument_count = 2,
     .place = 2},
    {.name = "channels_first", .place = 3},
    {.name = "call", .arguments = (const double[]){5}, .argument_count = 1, .place = 4},
};

static const stoker_field plain_fields[FIELDS] = {
    {.kind = STOKER_FIELD_IMAGE,
     .stack = true,
     .recipe = {.operations = operations, .operation_count = 4}},
    {.kind = STOKER_FIELD_INTEGER, .stack = true},
};

static const stoker_field hooked_fields[FIELDS] = {
    {.kind = STOKER_FIELD_IMAGE,
     .stack = true,
     .recipe = {.operations = operations, .operation_count = 5}},
    {.kind = STOKER_FIELD_INTEGER, .stack = true},
};

static const stoker_order order = {.samples = SAMPLES, .seed = 1, .shuffle = true};

/* What each batch's images add up to when the caller's own thread makes them. */
static uint64_t expected[BATCHES];

static void generate_samples(void) {
    random_stream random = {1, 0};
    for (int sample = 0; sample < SAMPLES; sample++) {
        const int32_t height = 1 + (int32_t)random_below(&random, LONGEST);
        const int32_t width = 1 + (int32_t)random_below(&random, LONGEST);
        shapes[sample] = (stoker_shape){height, width, 3, STOKER_UINT8};
        images[sample] = (stoker_bytes){pixels[sample], (size_t)height * (size_t)width * 3};
        for (size_t byte = 0; byte < images[sample].size; byte++) {
            pixels[sample][byte] = (uint8_t)random_bits(&random);
        }
        const int length = snprintf(digits[sample], sizeof digits[sample], "%d", sample);
        labels[sample] = (stoker_bytes){(const uint8_t *)digits[sample], (size_t)length};
    }
}

static stoker_engine *start(size_t threads, stoker_hook hook) {
    const stoker_engine_options options = {.fields = hook.run ? hooked_fields : plain_fields,
                                           .field_count = FIELDS,
                                           .columns = columns,
                                           .source_count = 1,
                                           .threads = threads,
                                           .spare_batches = 2,
                                           .hook = hook};
    stoker_engine *engine = NULL;
    stoker_error error;
    CHECK(stoker_engine_create(&options, &engine, &error) == STOKER_OK);
    return engine;
}

static stoker_batch *submit_mixed(stoker_engine *engine, size_t step, bool urgent,
                                  const stoker_mixing *mixing) {
    stoker_item items[BATCH];
    for (size_t slot = 0; slot < BATCH; slot++) {
        items[slot] = stoker_order_item(&order, step * BATCH + slot);
    }
    stoker_batch *batch = NULL;
    stoker_error error;
    CHECK(stoker_engine_submit_mixed(engine, items, BATCH, urgent, mixing, &batch, &error) ==
          STOKER_OK);
    return batch;
}

static stoker_batch *submit(stoker_engine *engine, size_t step, bool urgent) {
    return submit_mixed(engine, step, urgent, NULL);
}

static size_t count_slots(stoker_batch *batch, stoker_status status) {
    CHECK(stoker_batch_wait(batch, PATIENCE_MS));
    size_t count = 0;
    for (size_t slot = 0; slot < BATCH; slot++) {
        size_t field = 0;
        stoker_error error;
        count += stoker_batch_status(batch, slot, &field, &error) == status;
    }
    return count;
}

/* Checks the labels, releases the batch, and returns its images. */
static stoker_buffer *collect(stoker_batch *batch, size_t step) {
    CHECK(count_slots(batch, STOKER_OK) == BATCH);
    stoker_buffer *const numbers = stoker_batch_take_stack(batch, LABEL).buffer;
    for (size_t slot = 0; slot < BATCH; slot++) {
        CHECK(load_le64(stoker_buffer_data(numbers) + slot * sizeof(int64_t)) ==
              stoker_order_item(&order, step * BATCH + slot).sample);
    }
    stoker_buffer_release(numbers);
    const stoker_value value = stoker_batch_take_stack(batch, IMAGE);
    CHECK(value.planar && value.shape.width == SIDE && value.shape.dtype == STOKER_FLOAT32);
    CHECK(stoker_buffer_size(value.buffer) >= BATCH_BYTES);
    stoker_batch_release(batch);
    return value.buffer;
}

static uint64_t consume(stoker_buffer *buffer) {
    const uint64_t sum =
        stoker_checksum((stoker_bytes){stoker_buffer_data(buffer), BATCH_BYTES}, 0);
    stoker_buffer_release(buffer);
    return sum;
}

static void *check_epoch(void *engine) {
    stoker_batch *batches[BATCHES];
    for (size_t step = 0; step < BATCHES; step++) {
        batches[step] = submit(engine, step, step % 2);
    }
    for (size_t step = 0; step < BATCHES; step++) {
        CHECK(stoker_engine_stats(engine).pool_bytes < (uint64_t)100 * BATCH_BYTES);
        CHECK(consume(collect(batches[step], step)) == expected[step]);
    }
    return NULL;
}

static void on_three_threads(void *(*run)(void *), void *argument) {
    pthread_t threads[3];
    for (size_t index = 0; index < COUNT_OF(threads); index++) {
        CHECK(pthread_create(&threads[index], NULL, run, argument) == 0);
    }
    for (size_t index = 0; index < COUNT_OF(threads); index++) {
        CHECK(pthread_join(threads[index], NULL) == 0);
    }
}

static void test_order_is_a_permutation(void) {
    for (uint64_t samples = 1; samples <= 300; samples++) {
        const stoker_order shuffled = {
            .samples = samples, .seed = samples % 7, .epoch = samples % 3, .shuffle = true};
        bool seen[300] = {false};
        uint64_t unmoved = 0;
        for (uint64_t position = 0; position < samples; position++) {
            const uint64_t sample = stoker_order_item(&shuffled, position).sample;
            CHECK(sample < samples && !seen[sample]);
            seen[sample] = true;
            unmoved += sample == position;
        }
        CHECK(unmoved < 10);
    }
}

static void test_threads_change_nothing(void) {
    stoker_engine *const alone = start(0, (stoker_hook){0});
    for (size_t step = 0; step < BATCHES; step++) {
        expected[step] = consume(collect(submit(alone, step, false), step));
    }
    stoker_engine_destroy(alone);
    CHECK(expected[0] != expected[1]);
    for (size_t threads = 0; threads <= 9; threads++) {
        stoker_engine *const engine = start(threads, (stoker_hook){0});
        on_three_threads(check_epoch, engine);
        stoker_engine_destroy(engine);
    }
}

static void test_release_before_finish(void) {
    stoker_engine *const engine = start(4, (stoker_hook){0});
    for (size_t round = 0; round < 200; round++) {
        stoker_batch *const batch = submit(engine, round % BATCHES, round % 3 == 0);
        stoker_batch_wait(batch, round % 16 == 0);
        stoker_batch_release(batch);
    }
    check_epoch(engine);
    stoker_batch_release(submit(engine, 0, false));
    stoker_engine_destroy(engine);
}

static void *consume_first(void *buffer) {
    CHECK(consume(buffer) == expected[0]);
    return NULL;
}

static void test_buffers_outlive_the_engine(void) {
    stoker_engine *const engine = start(3, (stoker_hook){0});
    stoker_buffer *const racing = collect(submit(engine, 0, false), 0);
    stoker_buffer *const kept = collect(submit(engine, 1, false), 1);
    check_epoch(engine);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, consume_first, racing) == 0);
    stoker_engine_destroy(engine);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(consume(kept) == expected[1]);
}

enum { FRAMES = 3 };

typedef struct hook_state {
    atomic_size_t calls;
    atomic_bool held; /* calls wait until this is cleared */
    stoker_status outcome;
    bool silent;
} hook_state;

static stoker_status echo(void *context, stoker_hook_call *call, stoker_error *error) {
    hook_state *const state = context;
    CHECK(stoker_on_worker() && call->kind == STOKER_HOOK_TRANSFORM && call->callable == 5);
    atomic_fetch_add(&state->calls, 1);
    while (atomic_load(&state->held)) {
        sched_yield();
    }
    if (state->outcome != STOKER_OK || state->silent) {
        *error = (stoker_error){HOOK_CODE, "refused"};
        return state->outcome;
    }
    return stoker_hook_reply(call, &call->image, call->channels_first, error);
}

static void test_hooks(void) {
    hook_state state = {0};
    stoker_engine *const engine = start(4, (stoker_hook){echo, &state});
    check_epoch(engine);
    CHECK(state.calls == SAMPLES && !stoker_on_worker());

    state.outcome = STOKER_HOOK_FAILED;
    stoker_batch *const failed = submit(engine, 0, false);
    CHECK(count_slots(failed, STOKER_HOOK_FAILED) == BATCH);
    size_t field = FIELDS;
    stoker_error error;
    stoker_batch_status(failed, BATCH - 1, &field, &error);
    CHECK(field == IMAGE && error.code == HOOK_CODE && strcmp(error.message, "refused") == 0);
    CHECK(!stoker_batch_take_stack(failed, IMAGE).buffer);
    stoker_batch_release(failed);

    state.outcome = STOKER_OK;
    state.silent = true;
    stoker_batch *const unanswered = submit(engine, 0, false);
    CHECK(count_slots(unanswered, STOKER_INVALID) == BATCH);
    stoker_batch_release(unanswered);
    stoker_engine_destroy(engine);
}

/* Gives one picture for every position, last first. The context says how many to leave out. */
static stoker_status give_frames(void *context, stoker_hook_call *call, stoker_error *error) {
    const size_t *const left_out = context;
    stoker_frame frame = {{pixels[0], (ptrdiff_t)shapes[0].width * 3, shapes[0]}, 1, FRAMES};
    CHECK(call->kind == STOKER_HOOK_CLIP && call->callable == IMAGE);
    CHECK(stoker_hook_frame(call, &frame, error) == STOKER_INVALID);
    CHECK(stoker_hook_frame(call, NULL, error) == STOKER_OK);
    while (frame.position > *left_out) {
        frame.position--;
        CHECK(stoker_hook_frame(call, &frame, error) == STOKER_OK);
    }
    return STOKER_OK;
}

static void test_clips(void) {
    stoker_field field = plain_fields[IMAGE];
    field.frames = FRAMES;
    const stoker_column videos = {STOKER_COLUMN_VALUES, SAMPLES, .values = {labels, NULL}};
    size_t left_out = 0;
    const stoker_engine_options options = {.fields = &field,
                                           .field_count = 1,
                                           .columns = &videos,
                                           .source_count = 1,
                                           .threads = 3,
                                           .hook = {give_frames, &left_out}};
    stoker_engine *engine = NULL;
    stoker_error error;
    CHECK(stoker_engine_create(&options, &engine, &error) == STOKER_OK);
    stoker_batch *const whole = submit(engine, 0, false);
    CHECK(count_slots(whole, STOKER_OK) == BATCH);
    stoker_batch_release(whole);

    left_out = 1;
    stoker_batch *const holed = submit(engine, 0, false);
    CHECK(count_slots(holed, STOKER_INVALID) == BATCH);
    stoker_batch_release(holed);
    stoker_engine_destroy(engine);
}

static void *stop(void *engine) {
    stoker_engine_stop(engine);
    return NULL;
}

static void *stop_on_three_threads(void *engine) {
    on_three_threads(stop, engine);
    return NULL;
}

static void test_stop_cancels(void) {
    hook_state state = {.held = true};
    stoker_engine *const engine = start(2, (stoker_hook){echo, &state});
    stoker_batch *const running = submit(engine, 0, false);
    stoker_batch *const queued = submit(engine, 1, false);
    while (state.calls < 2) {
        sched_yield();
    }
    CHECK(!stoker_batch_wait(running, 0) && !stoker_batch_wait(running, 5));

    /* The workers are held until a refusal shows that the stop has begun. */
    pthread_t stopper;
    CHECK(pthread_create(&stopper, NULL, stop_on_three_threads, engine) == 0);
    stoker_batch *late = NULL;
    stoker_error error;
    while (stoker_engine_submit(engine, &(stoker_item){0}, 1, false, &late, &error) == STOKER_OK) {
        stoker_batch_release(late);
        sched_yield();
    }
    state.held = false;
    CHECK(count_slots(running, STOKER_CANCELLED) >= BATCH - 2);
    CHECK(count_slots(queued, STOKER_CANCELLED) == BATCH);
    CHECK(pthread_join(stopper, NULL) == 0);
    CHECK(state.calls == 2 && !late);
    stoker_batch_release(running);
    stoker_batch_release(queued);
    stoker_engine_destroy(engine);
}

static const stoker_mix mixes[] = {{.share = 0.3}, {true, 0.6, 0.8, 0.4}};
static const stoker_mixing mixing = {{mixes, COUNT_OF(mixes)}, (const size_t[]){IMAGE}, 1};
static uint64_t expected_mixed[BATCHES];

static stoker_buffer *mix_afterwards(stoker_engine *engine, stoker_buffer *buffer) {
    const stoker_stack stack = {
        stoker_buffer_data(buffer), {SIDE, SIDE, 3, STOKER_FLOAT32}, true, 0};
    stoker_error error;
    CHECK(stoker_engine_mix(engine, &stack, 1, BATCH, mixing.mixes, &error) == STOKER_OK);
    return buffer;
}

/* The workers mix every other batch, and only help with the rest. */
static void *check_mixed_epoch(void *engine) {
    stoker_batch *batches[BATCHES];
    for (size_t step = 0; step < BATCHES; step++) {
        batches[step] = submit_mixed(engine, step, step == 2, step % 2 ? NULL : &mixing);
    }
    for (size_t step = 0; step < BATCHES; step++) {
        CHECK(stoker_batch_wait(batches[step], PATIENCE_MS));
        CHECK(stoker_batch_mixed(batches[step]) == (step % 2 == 0));
        stoker_buffer *const buffer = collect(batches[step], step);
        CHECK(consume(step % 2 ? mix_afterwards(engine, buffer) : buffer) == expected_mixed[step]);
    }
    return NULL;
}

static void test_threads_change_no_mix(void) {
    stoker_engine *const alone = start(0, (stoker_hook){0});
    for (size_t step = 0; step < BATCHES; step++) {
        expected_mixed[step] =
            consume(mix_afterwards(NULL, collect(submit(alone, step, false), step)));
        CHECK(expected_mixed[step] != expected[step]);
    }
    stoker_engine_destroy(alone);
    for (size_t threads = 0; threads <= 6; threads += 2) {
        stoker_engine *const engine = start(threads, (stoker_hook){0});
        on_three_threads(check_mixed_epoch, engine);
        stoker_engine_destroy(engine);
    }
}

/* The stop comes a little later each round, so that some fall among the stripes. */
static void test_stop_leaves_no_half_mixed_batch(void) {
    for (int round = 0; round < 40; round++) {
        stoker_engine *const engine = start(3, (stoker_hook){0});
        stoker_batch *const batch = submit_mixed(engine, 0, false, &mixing);
        stoker_batch_release(submit_mixed(engine, 1, false, &mixing));
        for (int turn = 0; turn < round * round && !stoker_batch_wait(batch, 0); turn++) {
            sched_yield();
        }
        stoker_engine_stop(engine);
        CHECK(stoker_batch_wait(batch, 0));
        if (stoker_batch_mixed(batch)) {
            CHECK(consume(collect(batch, 0)) == expected_mixed[0]);
        } else {
            CHECK(count_slots(batch, STOKER_CANCELLED) > 0);
            stoker_batch_release(batch);
        }
        stoker_engine_destroy(engine);
    }
}

static void test_invalid_mixing(void) {
    stoker_engine *const engine = start(2, (stoker_hook){0});
    const stoker_mixing requests[] = {
        {mixing.mixes, (const size_t[]){LABEL}, 1},
        {mixing.mixes, (const size_t[]){FIELDS}, 1},
        {{&(stoker_mix){.share = 1.5}, 1}, mixing.fields, 1},
    };
    stoker_batch *batch = NULL;
    stoker_error error;
    for (size_t index = 0; index < COUNT_OF(requests); index++) {
        CHECK(stoker_engine_submit_mixed(engine, &(stoker_item){0}, 1, false, &requests[index],
                                         &batch, &error) == STOKER_INVALID);
    }
    const stoker_stack numbers = {(uint8_t *)(int32_t[]){1}, {1, 1, 1, STOKER_INT32}, false, 0};
    CHECK(stoker_engine_mix(engine, &numbers, 1, 1, mixing.mixes, &error) == STOKER_INVALID);
    stoker_engine_destroy(engine);
}

static void check_refused(stoker_operation operation, const char *words) {
    const stoker_field field = {.recipe = {.operations = &operation, .operation_count = 1}};
    const stoker_engine_options options = {
        .fields = &field, .field_count = 1, .columns = columns, .source_count = 1, .threads = 2};
    stoker_engine *engine = NULL;
    stoker_error error;
    CHECK(stoker_engine_create(&options, &engine, &error) == STOKER_INVALID);
    CHECK(!engine && strstr(error.message, words));
}

static void test_invalid_requests(void) {
    check_refused((stoker_operation){.name = "sharpen_twice", .place = 0}, "sharpen_twice");
    check_refused((stoker_operation){.name = "center_crop",
                                     .arguments = (const double[]){8},
                                     .argument_count = 1,
                                     .place = 0},
                  "2 arguments");
    check_refused((stoker_operation){.name = "center_crop",
                                     .arguments = (const double[]){8, 0},
                                     .argument_count = 2,
                                     .place = 0},
                  "argument 2");
    check_refused((stoker_operation){.name = "resize",
                                     .arguments = (const double[]){8, 8, 99},
                                     .argument_count = 3,
                                     .place = 0},
                  "argument 3");

    stoker_engine *const engine = start(2, (stoker_hook){0});
    const stoker_item items[] = {{.sample = SAMPLES}, {.source = 1}};
    stoker_batch *batch = NULL;
    stoker_error error;
    CHECK(stoker_engine_submit(engine, items, 0, false, &batch, &error) == STOKER_INVALID);
    CHECK(stoker_engine_submit(engine, items, 1, false, &batch, &error) == STOKER_INVALID);
    CHECK(stoker_engine_submit(engine, items + 1, 1, false, &batch, &error) == STOKER_INVALID);
    check_epoch(engine);
    stoker_engine_destroy(engine);
}

static atomic_int loans_ended;

static void end_loan(void *values) {
    free(values);
    atomic_fetch_add(&loans_ended, 1);
}

/* The labels in reverse, except that the first is missing. */
static stoker_fetched lend_labels(void) {
    stoker_bytes *const values = calloc((size_t)FIELDS * BATCH, sizeof *values);
    CHECK(values);
    for (size_t slot = 1; slot < BATCH; slot++) {
        values[(size_t)LABEL * BATCH + slot] = labels[BATCH - slot];
    }
    return (stoker_fetched){values, end_loan, values, NULL};
}

static void test_fetched_values(void) {
    const stoker_column fetched[FIELDS] = {columns[IMAGE],
                                           {.kind = STOKER_COLUMN_FETCHED, .samples = SAMPLES}};
    const stoker_engine_options options = {.fields = plain_fields,
                                           .field_count = FIELDS,
                                           .columns = fetched,
                                           .source_count = 1,
                                           .threads = 3};
    const stoker_item items[BATCH] = {{0}};
    stoker_engine *engine = NULL;
    stoker_batch *batch = NULL;
    stoker_error error;
    CHECK(stoker_engine_create(&options, &engine, &error) == STOKER_OK);
    CHECK(stoker_engine_submit_fetched(engine, items, 0, false, NULL, lend_labels(), &batch,
                                       &error) == STOKER_INVALID);
    for (int abandoned = 0; abandoned <= BATCHES; abandoned++) {
        stoker_batch_release(batch);
        CHECK(stoker_engine_submit_fetched(engine, items, BATCH, false, NULL, lend_labels(), &batch,
                                           &error) == STOKER_OK);
    }
    CHECK(stoker_batch_wait(batch, PATIENCE_MS));
    size_t field = 0;
    CHECK(stoker_batch_status(batch, 0, &field, &error) == STOKER_BAD_SAMPLE && field == LABEL);
    stoker_buffer *const stack = stoker_batch_take_stack(batch, LABEL).buffer;
    for (int64_t slot = 1; slot < BATCH; slot++) {
        CHECK(((const int64_t *)stoker_buffer_data(stack))[slot] == BATCH - slot);
    }
    stoker_buffer_release(stack);
    stoker_batch_release(batch);
    stoker_engine_destroy(engine);
    CHECK(atomic_load(&loans_ended) == BATCHES + 2);
}

int main(void) {
    generate_samples();
    test_order_is_a_permutation();
    test_threads_change_nothing();
    test_release_before_finish();
    test_buffers_outlive_the_engine();
    test_hooks();
    test_clips();
    test_stop_cancels();
    test_invalid_requests();
    test_threads_change_no_mix();
    test_stop_leaves_no_half_mixed_batch();
    test_invalid_mixing();
    test_fetched_values();
    return 0;
}
