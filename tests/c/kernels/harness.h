/* Checks every level's kernels against plain C, and times them.
 *
 * To add a family, write NAME.c here, defining NAME_family, and add X(NAME) to this list. */
#ifndef STOKER_TESTS_KERNELS_HARNESS_H
#define STOKER_TESTS_KERNELS_HARNESS_H

#define TESTED_FAMILIES(X)                                                                         \
    X(filter)                                                                                      \
    X(layout)                                                                                      \
    X(colour) X(checksum) X(casts) X(blocks) X(lanes) X(warp) X(stencil) X(effect) X(mixing)

#include "trial.h"

/* Draws one case and runs it. The harness calls it with the same draws for plain C and for a
 * level, and then compares the two trials' memory. */
typedef struct kernel_check {
    const char *name;
    void (*run)(const kernels *table, trial *self);
} kernel_check;

/* Sets a case up, and runs it under `while (timer_next(clock))`. */
typedef struct kernel_timing {
    const char *name;
    void (*run)(const kernels *table, trial *self, timer *clock, const int32_t *arguments);
    int32_t arguments[5];
} kernel_timing;

typedef struct kernel_family {
    const kernel_check *checks;
    size_t check_count;
    const kernel_timing *timings;
    size_t timing_count;
} kernel_family;

#define DECLARE_TESTED_FAMILY(name) extern const kernel_family name##_family;
TESTED_FAMILIES(DECLARE_TESTED_FAMILY)

#endif
