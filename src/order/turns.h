/* Deals an endless stream of draws to groups by their weights. */
#ifndef STOKER_ORDER_TURNS_H
#define STOKER_ORDER_TURNS_H

#include "stoker.h"

typedef struct turn {
    size_t group;
    uint64_t earlier; /* how many draws that group has had before */
} turn;

/* Whose turn a draw is, in a time logarithmic in the count of groups, which is at least 1. */
turn turn_of(uint64_t draw, const stoker_group *groups, size_t count, uint64_t key);

/* The group in whose stretch of the summed weights a point lies. */
size_t group_at(uint64_t point, const stoker_group *groups, size_t count);

#endif
