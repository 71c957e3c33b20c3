/* The checksum's inner loop: eight independent sums of keyed 32 x 32 bit products. */
#include "base/random.h"
#include "kernel/kernels.h"

/* GCC keeps a vector that is wider than the level's registers in memory. */
#if defined(__AVX512F__)
enum { PART_BYTES = 64 };
#elif defined(__AVX2__)
enum { PART_BYTES = 32 };
#else
enum { PART_BYTES = 8 };
#endif
enum { PARTS = CHECKSUM_STRIPE / PART_BYTES };

typedef uint64_t stripe_part __attribute__((vector_size(PART_BYTES)));

static void checksum(checksum_state *state, const uint8_t *data, size_t stripes) {
    stripe_part sums[PARTS];
    stripe_part keys[PARTS];
    memcpy(sums, state->sums, sizeof sums);
    memcpy(keys, state->keys, sizeof keys);
    for (size_t index = 0; index < stripes; index++) {
        for (size_t part = 0; part < PARTS; part++) {
            stripe_part words;
            memcpy(&words, data + index * CHECKSUM_STRIPE + part * PART_BYTES, sizeof words);
            const stripe_part keyed = words ^ keys[part];
            /* Adding the word covers a product with zero; moving the keys makes order count. */
            sums[part] += (keyed & UINT32_MAX) * (keyed >> 32) + words;
            keys[part] += RANDOM_GOLDEN_RATIO;
        }
    }
    memcpy(state->sums, sums, sizeof sums);
    memcpy(state->keys, keys, sizeof keys);
}

void LEVEL_NAME(checksum_init)(kernels *table) {
    table->checksum = checksum;
}
