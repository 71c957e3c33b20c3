/* Unstuffing for the levels that have no instruction to close the gaps in a vector. */
#ifndef STOKER_KERNEL_UNSTUFF_H
#define STOKER_KERNEL_UNSTUFF_H

#include "kernel/kernels.h"

enum { UNSTUFF_RUN = 64 };
_Static_assert((int)UNSTUFF_RUN <= UNSTUFF_SLACK, "the last copy ends a run past the output");

/* The file that includes this defines these three, each for one run of bytes. */

/* Whether any 0xff is followed by something other than 0. It reads one byte past the run. */
ALWAYS_INLINE bool run_has_marker(const uint8_t *from);

/* A bit for each 0xff. */
ALWAYS_INLINE uint64_t run_full_bytes(const uint8_t *from);

ALWAYS_INLINE void run_copy(const uint8_t *from, uint8_t *to);

/* Closes each gap by copying what follows it again. A fifth of all runs have a gap, which a branch
 * would mispredict; so the first is closed even if there is none, by a copy past the run's end.
 * Reads up to two runs and a byte, and returns how many bytes it kept. */
ALWAYS_INLINE size_t run_copy_without(uint64_t gaps, const uint8_t *from, uint8_t *to) {
    const size_t first = gaps ? (size_t)__builtin_ctzll(gaps) : UNSTUFF_RUN;
    size_t closed = gaps != 0;
    run_copy(from, to);
    run_copy(from + first + 1, to + first);
    for (gaps &= gaps - 1; __builtin_expect(gaps != 0, 0); gaps &= gaps - 1, closed++) {
        const size_t gap = (size_t)__builtin_ctzll(gaps);
        run_copy(from + gap + 1, to + gap - closed);
    }
    return UNSTUFF_RUN - closed;
}

static inline unstuffed unstuff_by_runs(const uint8_t *from, size_t size, uint8_t *to) {
    unstuffed done = {0, 0};
    uint64_t carried = 0; /* the last byte was 0xff, so the first here is its stuffing */
    while (done.read + 2 * (size_t)UNSTUFF_RUN < size && !run_has_marker(from + done.read)) {
        const uint64_t full = run_full_bytes(from + done.read);
        done.written += run_copy_without(full << 1 | carried, from + done.read, to + done.written);
        done.read += UNSTUFF_RUN;
        carried = full >> (UNSTUFF_RUN - 1);
    }
    done.read += carried;
    const unstuffed rest = unstuff_c(from + done.read, size - done.read, to + done.written);
    return (unstuffed){done.read + rest.read, done.written + rest.written};
}

#endif
