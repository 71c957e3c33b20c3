/* The shuffle that keeps runs of neighbouring samples together. */
#ifndef STOKER_ORDER_RUNS_H
#define STOKER_ORDER_RUNS_H

#include "stoker.h"

/* The sample at a place in one time through a group, for which `key` stands. */
uint64_t sample_by_runs(const stoker_order *order, stoker_group group, uint64_t window,
                        uint64_t place, uint64_t key);

#endif
