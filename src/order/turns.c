/* The groups are halved again and again, and each halving deals its draws to two sides.
 *
 * The lighter side's turns come in rounds. A round is cut into even stretches, and the side has one
 * turn at a random place in each, so that it is never three turns off its share. Stretches differ
 * in length by one, which would favour some ranks for ever, so each round is also rotated at
 * random: then all of its places are equally likely.
 *
 * Saved loader states rely on every bit of this; a change needs a new STOKER_ORDER_VERSION. */
#include "order/turns.h"

#include "base/numbers.h"
#include "base/random.h"

/* Weights add up to at most 2^56, so a round has at most 2^62 draws. */
enum { TURNS_A_ROUND = 64 };

typedef struct tally {
    uint64_t earlier; /* the lighter side's turns before a place */
    bool lighter;     /* whether the place is its own */
} tally;

/* For a place in a round of `length` draws, as it is before the rotation. */
static tally tally_in_round(uint64_t place, uint64_t length, uint64_t key) {
    const uint64_t stretch = (uint64_t)((__uint128_t)place * TURNS_A_ROUND / length);
    const uint64_t start = (uint64_t)DIVIDE_UP((__uint128_t)stretch * length, TURNS_A_ROUND);
    const uint64_t end = (uint64_t)DIVIDE_UP((__uint128_t)(stretch + 1) * length, TURNS_A_ROUND);
    random_stream random = {key, stretch + 1};
    const uint64_t chosen = start + random_below(&random, end - start);
    return (tally){stretch + (place > chosen), place == chosen};
}

static tally tally_of(uint64_t draw, uint64_t lighter_weight, uint64_t both_weights, uint64_t key) {
    const __uint128_t span = (__uint128_t)both_weights * TURNS_A_ROUND;
    const uint64_t round = (uint64_t)((__uint128_t)draw * lighter_weight / span);
    const uint64_t start = (uint64_t)DIVIDE_UP(round * span, lighter_weight);
    const uint64_t length = (uint64_t)DIVIDE_UP((round + 1) * span, lighter_weight) - start;

    random_stream random = {random_derive(key, round), 0};
    const uint64_t first = random_below(&random, length);
    const uint64_t unwrapped = first + (draw - start);
    const bool wrapped = unwrapped >= length;
    tally found = tally_in_round(wrapped ? unwrapped - length : unwrapped, length, random.key);
    found.earlier += (round + wrapped) * TURNS_A_ROUND;
    found.earlier -= tally_in_round(first, length, random.key).earlier;
    return found;
}

turn turn_of(uint64_t draw, const stoker_group *groups, size_t count, uint64_t key) {
    size_t low = 0;
    size_t high = count;
    while (high - low > 1) {
        const size_t middle = low + (high - low) / 2;
        const uint64_t below = low ? groups[low - 1].weight_end : 0;
        const uint64_t left = groups[middle - 1].weight_end - below;
        const uint64_t right = groups[high - 1].weight_end - groups[middle - 1].weight_end;
        const tally found =
            tally_of(draw, MIN(left, right), left + right, random_derive(key, middle));
        draw = found.lighter ? found.earlier : draw - found.earlier;
        if (found.lighter == (left <= right)) {
            high = middle;
        } else {
            low = middle;
        }
    }
    return (turn){low, draw};
}

size_t group_at(uint64_t point, const stoker_group *groups, size_t count) {
    size_t low = 0;
    size_t high = count - 1;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (groups[middle].weight_end > point) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}
