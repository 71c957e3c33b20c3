/* Counter-based randomness: every draw is a function of a key and a count. */
#ifndef STOKER_BASE_RANDOM_H
#define STOKER_BASE_RANDOM_H

#include <math.h>
#include <stdint.h>

#define RANDOM_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* SplitMix64's finaliser: a bijection in which every input bit reaches every output bit. */
static inline uint64_t random_mix(uint64_t value) {
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

/* A key for one branch of another. The parent is mixed first, so (1, 0) and (0, 1) are unrelated.
 */
static inline uint64_t random_derive(uint64_t key, uint64_t branch) {
    return random_mix(random_mix(key + RANDOM_GOLDEN_RATIO) + (branch + 1) * RANDOM_GOLDEN_RATIO);
}

typedef struct random_stream {
    uint64_t key;
    uint64_t draws;
} random_stream;

static inline uint64_t random_bits(random_stream *stream) {
    return random_derive(stream->key, stream->draws++);
}

/* Uniform in [low, high). */
static inline double random_uniform(random_stream *stream, double low, double high) {
    return low + (high - low) * ((double)(random_bits(stream) >> 11) * 0x1p-53);
}

/* Standard normal, by Box and Muller's method. */
static inline double random_normal(random_stream *stream) {
    const double radius = sqrt(-2 * log(1 - random_uniform(stream, 0, 1)));
    return radius * cos(random_uniform(stream, 0, 2 * M_PI));
}

/* Uniform in [0, bound), with a bias below bound / 2^64. */
static inline uint64_t random_below(random_stream *stream, uint64_t bound) {
    return (uint64_t)(((__uint128_t)random_bits(stream) * bound) >> 64);
}

/* Uniform from one to the other, both included. They are at most INT32_MAX apart. */
static inline int32_t random_between(random_stream *stream, int32_t least, int32_t most) {
    return least + (int32_t)random_below(stream, (uint64_t)(most - least) + 1);
}

#endif
