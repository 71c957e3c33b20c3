/* The order of an epoch, computed per position: no table and no replay.
 *
 * Saved loader states rely on every bit of this; a change needs a new STOKER_ORDER_VERSION. */
#include "base/numbers.h"
#include "base/random.h"
#include "order/turns.h"

enum { FOR_SHUFFLE, FOR_SAMPLES, FOR_SUBSTITUTES, FOR_TURNS };

/* A Feistel network over very few bits reaches only some permutations, and those unevenly. */
enum { FEWEST_BITS = 8, ROUNDS = 8 };

/* `count` is the epoch or, for a shuffle, how often the samples have been gone through. */
static uint64_t key_for(const stoker_order *order, uint64_t count, uint64_t purpose) {
    return random_derive(random_derive(order->seed, count), purpose);
}

/* A keyed bijection of the numbers below 2^bits. */
static uint64_t scramble(uint64_t value, int bits, uint64_t key) {
    const int low_bits = bits / 2;
    const uint64_t low_mask = (UINT64_C(1) << low_bits) - 1;
    const uint64_t high_mask = (UINT64_C(1) << (bits - low_bits)) - 1;
    uint64_t low = value & low_mask;
    uint64_t high = value >> low_bits;
    for (uint64_t round = 0; round < ROUNDS; round += 2) {
        high ^= random_mix(key + (round << 32 | low) * RANDOM_GOLDEN_RATIO) & high_mask;
        low ^= random_mix(key + ((round + 1) << 32 | high) * RANDOM_GOLDEN_RATIO) & low_mask;
    }
    return high << low_bits | low;
}

/* Scrambling again until the value is in range stays a bijection, and takes under two tries on
 * average once there are more than 2^(FEWEST_BITS - 1) samples. */
static uint64_t permute(uint64_t position, uint64_t samples, uint64_t key) {
    const int needed = 64 - __builtin_clzll((samples - 1) | 1);
    const int bits = MAX(needed, FEWEST_BITS);
    do {
        position = scramble(position, bits, key);
    } while (position >= samples);
    return position;
}

/* The sample of a group's draw, given how many draws came before. */
static uint64_t draw_from(const stoker_order *order, size_t group, __uint128_t earlier) {
    const bool grouped = order->group_count > 0;
    const uint64_t samples = grouped ? order->groups[group].samples : order->samples;
    uint64_t place = (uint64_t)(earlier % samples);
    if (order->shuffle && samples > 1) {
        const uint64_t key = key_for(order, (uint64_t)(earlier / samples), FOR_SHUFFLE);
        place = permute(place, samples, grouped ? random_derive(key, group) : key);
    }
    return grouped ? order->groups[group].first + place : place;
}

static uint64_t sample_at(const stoker_order *order, uint64_t position) {
    const uint64_t length = order->length ? order->length : order->samples;
    if (position >= length || order->samples == 0) {
        return position;
    }
    const __uint128_t draw = (__uint128_t)order->epoch * length + position;
    if (order->group_count == 0) {
        return draw_from(order, 0, draw);
    }
    /* Turns start over after 2^64 draws. */
    const turn found =
        turn_of((uint64_t)draw, order->groups, order->group_count, key_for(order, 0, FOR_TURNS));
    return draw_from(order, found.group, found.earlier);
}

stoker_item stoker_order_item(const stoker_order *order, uint64_t position) {
    const uint64_t key = random_derive(key_for(order, order->epoch, FOR_SAMPLES), position);
    return (stoker_item){0, sample_at(order, position), key};
}

stoker_item stoker_order_substitute(const stoker_order *order, uint64_t position,
                                    uint64_t attempt) {
    const uint64_t key = random_derive(key_for(order, order->epoch, FOR_SUBSTITUTES), position);
    random_stream random = {random_derive(key, attempt), 0};
    stoker_group among = {.samples = order->samples};
    if (order->group_count > 0) {
        const uint64_t total = order->groups[order->group_count - 1].weight_end;
        const uint64_t point = random_below(&random, total);
        among = order->groups[group_at(point, order->groups, order->group_count)];
    }
    const uint64_t sample = among.first + random_below(&random, among.samples);
    return (stoker_item){0, sample, random_bits(&random)};
}
