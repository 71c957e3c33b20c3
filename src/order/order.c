/* The order of an epoch, computed per position: no table and no replay.
 *
 * Saved loader states rely on every bit of this; a change needs a new STOKER_ORDER_VERSION. */
#include "base/numbers.h"
#include "base/random.h"
#include "stoker.h"

enum { FOR_SHUFFLE, FOR_SAMPLES, FOR_SUBSTITUTES };

/* A Feistel network over very few bits reaches only some permutations, and those unevenly. */
enum { FEWEST_BITS = 8, ROUNDS = 8 };

static uint64_t epoch_key(const stoker_order *order, uint64_t purpose) {
    return random_derive(random_derive(order->seed, order->epoch), purpose);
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

stoker_item stoker_order_item(const stoker_order *order, uint64_t position) {
    stoker_item item = {0, position, random_derive(epoch_key(order, FOR_SAMPLES), position)};
    if (order->shuffle && position < order->samples) {
        item.sample = permute(position, order->samples, epoch_key(order, FOR_SHUFFLE));
    }
    return item;
}

stoker_item stoker_order_substitute(const stoker_order *order, uint64_t position,
                                    uint64_t attempt) {
    const uint64_t key = random_derive(epoch_key(order, FOR_SUBSTITUTES), position);
    random_stream random = {random_derive(key, attempt), 0};
    const uint64_t sample = random_below(&random, order->samples);
    return (stoker_item){0, sample, random_bits(&random)};
}
