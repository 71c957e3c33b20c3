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

static void check_crc32c(const kernels *table, trial *self) {
    uint32_t *const sum = trial_bytes(self, sizeof *sum, _Alignof(uint32_t));
    const size_t size = (size_t)trial_size(self, trial_between(self, 0, 1) ? 600 : 9000) - 1;
    const size_t skipped = (size_t)trial_between(self, 0, 1) * 3;
    const uint8_t *const data = trial_bytes(self, skipped + size, 1);
    uint8_t *const copy = trial_between(self, 0, 1) ? trial_bytes(self, size, 1) : NULL;
    *sum = table->crc32c(*sum, data + skipped, size, copy);
}

static void time_crc32c(const kernels *table, trial *self, timer *clock, const int32_t *arguments) {
    const size_t size = (size_t)arguments[0];
    const uint8_t *const data = trial_bytes(self, size, 1);
    uint8_t *const copy = arguments[1] ? trial_bytes(self, size, 1) : NULL;
    while (timer_next(clock)) {
        table->crc32c(0, data, size, copy);
    }
}

static const kernel_check checks[] = {{"checksum", check_checksum}, {"crc32c", check_crc32c}};
static const kernel_timing timings[] = {{"checksum 110 kB", time_checksum, {110000}},
                                        {"crc32c 110 kB", time_crc32c, {110000}},
                                        {"crc32c and copy 784 B", time_crc32c, {784, 1}}};

const kernel_family checksum_family = {checks, COUNT_OF(checks), timings, COUNT_OF(timings)};
