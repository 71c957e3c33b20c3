/* The groups are halved again and again, and each halving deals its draws to two sides.
 *
 * The lighter side's turns come in rounds. A round is cut into even stretches, and the side has one
 * turn at a random place in each, so that it is never three turns off its share. Stretches differ
 * in length by one, which would favour some ranks for ever, so each round is also rotated at
 * random: then all of its places are equally likely. After any multiple of the summed weights,
 * every group has had exactly its share.
 *
 * Saved loader states rely on every bit of this; a change needs a new STOKER_ORDER_VERSION. */
#include "order/turns.h"

#include "base/numbers.h"
#include "base/random.h"

/* Weights add up to at most 2^56, so a round has at most 2^62 draws. */
enum { MOST_TURNS_A_ROUND = 64 };

typedef struct turn_round {
    uint64_t first_draw;
    uint64_t draws;
    uint64_t first_turn;
    uint64_t turns;
} turn_round;

typedef struct tally {
    uint64_t earlier; /* the lighter side's turns before a place */
    bool lighter;     /* whether the place is its own */
} tally;

static uint64_t scale_down(uint64_t value, uint64_t numerator, uint64_t denominator) {
    return (uint64_t)((__uint128_t)value * numerator / denominator);
}

static uint64_t scale_up(uint64_t value, uint64_t numerator, uint64_t denominator) {
    return (uint64_t)DIVIDE_UP((__uint128_t)value * numerator, denominator);
}

/* Each period of `both` draws has `lighter` turns, and is a whole number of rounds. */
static turn_round round_of(uint64_t draw, uint64_t lighter, uint64_t both) {
    const uint64_t rounds = DIVIDE_UP(lighter, MOST_TURNS_A_ROUND);
    const uint64_t number = scale_down(scale_down(draw, lighter, both), rounds, lighter);
    const uint64_t first_turn = scale_up(number, lighter, rounds);
    const uint64_t end_turn = scale_up(number + 1, lighter, rounds);
    const uint64_t first_draw = scale_up(first_turn, both, lighter);
    return (turn_round){first_draw, scale_up(end_turn, both, lighter) - first_draw, first_turn,
                        end_turn - first_turn};
}

/* For a place in a round, as that is before its rotation. */
static tally tally_in_round(uint64_t place, turn_round current, uint64_t key) {
    const uint64_t stretch = scale_down(place, current.turns, current.draws);
    const uint64_t start = scale_up(stretch, current.draws, current.turns);
    const uint64_t end = scale_up(stretch + 1, current.draws, current.turns);
    random_stream random = {key, stretch + 1};
    const uint64_t chosen = start + random_below(&random, end - start);
    return (tally){stretch + (place > chosen), place == chosen};
}

static tally tally_of(uint64_t draw, uint64_t lighter, uint64_t both, uint64_t key) {
    const turn_round current = round_of(draw, lighter, both);
    random_stream random = {random_derive(key, current.first_turn), 0};
    const uint64_t rotation = random_below(&random, current.draws);
    const uint64_t place = rotation + (draw - current.first_draw);
    const bool wrapped = place >= current.draws;
    tally found = tally_in_round(wrapped ? place - current.draws : place, current, random.key);
    found.earlier += current.first_turn + (wrapped ? current.turns : 0);
    found.earlier -= tally_in_round(rotation, current, random.key).earlier;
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
