/* Kernels that copy numbers of any type. The rules of kernels.h hold, and no result overlaps an
 * input. */
#ifndef STOKER_KERNEL_CASTS_H
#define STOKER_KERNEL_CASTS_H

#include "kernel/floats.h"

enum { CAST_BLOCK = 1024 };

/* Items of one type, at any alignment. */
typedef struct number_run {
    const uint8_t *items;
    stoker_number type;
    size_t count;
} number_run;

static inline size_t number_size(stoker_number type) {
    static const uint8_t sizes[STOKER_NUMBER_COUNT] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
    return sizes[type];
}

typedef struct cast_kernels {
    /* Up to CAST_BLOCK items, not of bfloat16, to memory that is aligned for `type`. False if one
     * does not keep its value, other than by rounding to a finite float. */
    bool (*cast)(const float_kernels *floats, number_run from, stoker_number type, uint8_t *to);

    /* Sets the items whose byte in `valid` is 0 to the first bytes of `item`. */
    void (*replace)(uint8_t *items, size_t item_size, size_t count, const uint8_t *valid,
                    uint64_t item);

    /* Copies past the cache. Other threads see the bytes only after end_streams. */
    void (*stream)(const uint8_t *from, size_t size, uint8_t *to);
    void (*end_streams)(void);
} cast_kernels;

#endif
