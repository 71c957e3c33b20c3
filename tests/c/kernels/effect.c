#include "harness.h"

enum { IMAGE_ITEMS = 224 * 224 * 3 };

/* Half of them lie just before a multiple of 2^32, where every counter wraps. */
static uint64_t draw_position(trial *self) {
    const uint64_t anywhere = random_bits(&self->random) >> 8;
    return trial_between(self, 0, 1) ? anywhere
                                     : (anywhere | UINT32_MAX) - (uint64_t)trial_size(self, 2000);
}

static void check_noise(const kernels *table, trial *self) {
    const uint64_t key = random_bits(&self->random);
    const uint64_t first = draw_position(self);
    const size_t count = (size_t)trial_size(self, 2000);
    table->effect.uniform(key, first, count, trial_bytes(self, count * 4, 4));
    table->effect.normal(key, first, count, trial_bytes(self, count * 4, 4));
}

static void time_noise(const kernels *table, trial *self, timer *clock, const int32_t *arguments) {
    float *const values = trial_bytes(self, IMAGE_ITEMS * sizeof *values, CACHE_LINE);
    while (timer_next(clock)) {
        (arguments[0] ? table->effect.normal : table->effect.uniform)(1, 0, IMAGE_ITEMS, values);
    }
}

static const kernel_check checks[] = {{"noise", check_noise}};

static const kernel_timing timings[] = {
    {"noise 224x224 RGB uniform", time_noise, {false}},
    {"noise 224x224 RGB normal", time_noise, {true}},
};

const kernel_family effect_family = {checks, COUNT_OF(checks), timings, COUNT_OF(timings)};
