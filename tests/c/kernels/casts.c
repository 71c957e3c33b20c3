#include "harness.h"

static stoker_number draw_type(trial *self) {
    return (stoker_number)trial_between(self, 0, STOKER_NUMBER_COUNT - 1);
}

static void check_cast(const kernels *table, trial *self) {
    const stoker_number drawn = draw_type(self);
    const stoker_number from = drawn == STOKER_NUMBER_BFLOAT16 ? STOKER_NUMBER_FLOAT64 : drawn;
    const stoker_number type = draw_type(self);
    const size_t count = (size_t)trial_size(self, CAST_BLOCK);
    const number_run items = {trial_bytes(self, count * number_size(from), 1), from, count};
    uint8_t *const to = trial_bytes(self, count * number_size(type), number_size(type));
    *(uint8_t *)trial_bytes(self, 1, 1) = table->casts.cast(&table->floats, items, type, to);
}

static void check_replace(const kernels *table, trial *self) {
    const size_t size = number_size(draw_type(self));
    const size_t count = (size_t)trial_size(self, CAST_BLOCK);
    uint8_t *const valid = trial_bytes(self, count, 1);
    for (size_t index = 0; index < count; index++) {
        valid[index] %= 2;
    }
    table->casts.replace(trial_bytes(self, count * size, size), size, count, valid,
                         0x0123456789abcdef);
}

static void check_stream(const kernels *table, trial *self) {
    const size_t size = (size_t)trial_size(self, 40000);
    const uint8_t *const from = trial_bytes(self, size, 1);
    table->casts.stream(from, size, trial_bytes(self, size, 1));
    table->casts.end_streams();
}

static void time_cast(const kernels *table, trial *self, timer *clock, const int32_t *arguments) {
    const size_t size = CAST_BLOCK * sizeof(uint64_t);
    const number_run items = {memset(trial_bytes(self, size, 1), 0, size),
                              (stoker_number)arguments[0], CAST_BLOCK};
    uint8_t *const to = trial_bytes(self, size, CACHE_LINE);
    while (timer_next(clock)) {
        for (int block = 0; block < 100; block++) {
            table->casts.cast(&table->floats, items, (stoker_number)arguments[1], to);
        }
    }
}

static const kernel_check checks[] = {{"casts: cast", check_cast},
                                      {"casts: replace", check_replace},
                                      {"casts: stream", check_stream}};
static const kernel_timing timings[] = {
    {"casts: 102,400 uint8 to float32", time_cast, {STOKER_NUMBER_UINT8, STOKER_NUMBER_FLOAT32}},
    {"casts: 102,400 int64 to int32", time_cast, {STOKER_NUMBER_INT64, STOKER_NUMBER_INT32}},
};

const kernel_family casts_family = {checks, COUNT_OF(checks), timings, COUNT_OF(timings)};
