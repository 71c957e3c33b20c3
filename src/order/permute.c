/* Saved loader states rely on every bit of this; a change needs a new STOKER_ORDER_VERSION. */
#include "order/permute.h"

#include "base/numbers.h"
#include "base/random.h"

/* A Feistel network over very few bits reaches only some permutations, and those unevenly. */
enum { FEWEST_BITS = 8, ROUNDS = 8 };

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
uint64_t permute(uint64_t position, uint64_t samples, uint64_t key) {
    if (samples == 1) {
        return 0;
    }
    const int needed = 64 - __builtin_clzll((samples - 1) | 1);
    const int bits = MAX(needed, FEWEST_BITS);
    do {
        position = scramble(position, bits, key);
    } while (position >= samples);
    return position;
}
