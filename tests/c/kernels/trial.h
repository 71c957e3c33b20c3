/* What one run of a kernel is given: random draws, memory between guard pages, and a timer. */
#ifndef STOKER_TESTS_KERNELS_TRIAL_H
#define STOKER_TESTS_KERNELS_TRIAL_H

#include "base/random.h"
#include "kernel/kernels.h"

enum { MOST_MAPPINGS = 64 };

/* Open pages in `parts` equal runs, with a guard page before and after each. */
typedef struct mapping {
    uint8_t *start;
    size_t parts;
    size_t part_bytes;
    bool compared;
} mapping;

typedef struct trial {
    random_stream random;
    mapping mappings[MOST_MAPPINGS];
    size_t mapping_count;
} trial;

/* From low to high, both included. */
int32_t trial_between(trial *self, int32_t low, int32_t high);

/* From 1 to `most`, with each order of magnitude about as likely. */
int32_t trial_size(trial *self, int32_t most);

/* Mostly the counts that kernels are tuned for, sometimes more than a vector holds. */
int32_t trial_channels(trial *self);

/* Random bytes that start or end at a guard page, as nearly as their alignment allows. To compare
 * a kernel's return value, store it in such bytes. */
void *trial_bytes(trial *self, size_t size, size_t alignment);

/* The same, for memory that levels may fill differently. */
void *trial_scratch(trial *self, size_t size, size_t alignment);

/* Random pixels, in rows that are dense, padded or each beside a guard page, either way up. */
stoker_image trial_image(trial *self, stoker_shape shape);

/* Random pixels as the arena lays them out. */
stoker_image trial_dense_image(trial *self, stoker_shape shape);

/* Whether all their memory is equal, between and around the rows too. Prints where it is not. */
bool trial_matches(const trial *self, const trial *expected);

void trial_release(trial *self);

/* Keeps the shortest thread CPU time of a loop's rounds. All zeros is a new timer. */
typedef struct timer {
    uint64_t best_ns;
    uint64_t spent_ns;
    uint64_t since_ns;
    uint64_t rounds;
} timer;

bool timer_next(timer *self);

#endif
