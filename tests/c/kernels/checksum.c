#include "harness.h"

static void check_checksum(const kernels *table, trial *self) {
    checksum_state *const state = trial_bytes(self, sizeof *state, _Alignof(checksum_state));
    const size_t stripes = (size_t)trial_size(self, 100) - 1;
    const size_t skipped = (size_t)trial_between(self, 0, 1) * 3;
    const uint8_t *const data = trial_bytes(self, skipped + stripes * CHECKSUM_STRIPE, 1);
    table->checksum(state, data + skipped, stripes);
}

static void time_checksum(const kernels *table, trial *self, timer *clock,
                          const int32_t *arguments) {
    const size_t size = (size_t)arguments[0];
    const uint8_t *const data = trial_bytes(self, size, 1);
    checksum_state state = {{0}, {0}};
    while (timer_next(clock)) {
        table->checksum(&state, data, size / CHECKSUM_STRIPE);
    }
}

static const kernel_check checks[] = {{"checksum", check_checksum}};
static const kernel_timing timings[] = {{"checksum 110 kB", time_checksum, {110000}}};

const kernel_family checksum_family = {checks, COUNT_OF(checks), timings, COUNT_OF(timings)};
