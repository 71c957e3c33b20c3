/* Files in the cache hold these checksums: changing the function changes their format. */
#include "base/random.h"
#include "kernel/kernels.h"

uint64_t stoker_checksum(stoker_bytes bytes, uint64_t seed) {
    const kernels *const table = kernels_get();
    checksum_state state = {{0}, {0}};
    for (size_t word = 0; word < CHECKSUM_WORDS; word++) {
        state.keys[word] = random_derive(seed, word);
    }
    const size_t stripes = bytes.size / CHECKSUM_STRIPE;
    table->checksum(&state, bytes.data, stripes);

    if (bytes.size % CHECKSUM_STRIPE) {
        uint8_t tail[CHECKSUM_STRIPE] = {0};
        memcpy(tail, bytes.data + stripes * CHECKSUM_STRIPE, bytes.size % CHECKSUM_STRIPE);
        table->checksum(&state, tail, 1);
    }

    uint64_t result = random_derive(seed, bytes.size);
    for (size_t word = 0; word < CHECKSUM_WORDS; word++) {
        result = random_mix(result + RANDOM_GOLDEN_RATIO) ^ state.sums[word];
    }
    return random_mix(result);
}
