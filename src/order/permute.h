/* A keyed permutation, computed per position. */
#ifndef STOKER_ORDER_PERMUTE_H
#define STOKER_ORDER_PERMUTE_H

#include <stdint.h>

/* Where a position below `samples` goes. */
uint64_t permute(uint64_t position, uint64_t samples, uint64_t key);

#endif
