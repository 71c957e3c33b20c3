/* The checksum's inner loop: eight independent sums of keyed 32 x 32 bit products. */
#include "base/random.h"
#include "kernel/kernels.h"

typedef uint64_t stripe __attribute__((vector_size(CHECKSUM_STRIPE)));

static void checksum(checksum_state *state, const uint8_t *data, size_t stripes) {
    stripe sums;
    stripe keys;
    memcpy(&sums, state->sums, sizeof sums);
    memcpy(&keys, state->keys, sizeof keys);
    for (size_t index = 0; index < stripes; index++) {
        stripe words;
        memcpy(&words, data + index * CHECKSUM_STRIPE, sizeof words);
        const stripe keyed = words ^ keys;
        /* Adding the word covers a product with zero; moving the keys makes order count. */
        sums += (keyed & UINT32_MAX) * (keyed >> 32) + words;
        keys += RANDOM_GOLDEN_RATIO;
    }
    memcpy(state->sums, &sums, sizeof sums);
    memcpy(state->keys, &keys, sizeof keys);
}

void LEVEL_NAME(checksum_init)(kernels *table) {
    table->checksum = checksum;
}
