/* The one source of noise: a keyed hash of each position, made uniform or normal. */
#include "base/random.h"
#include "kernel/kernels.h"

#include <math.h>

/* The hash is a permutation of 32 bits, so each span of positions gets a key of its own and uses
 * too few values for the lack of repeats to show. */
enum { SPAN = 1 << 20 };

/* A hash makes two normal values, which lie half a block apart. */
enum { BLOCK = NOISE_BLOCK, PAIRS = BLOCK / 2 };

/* Short loops over so many blocks overlap their rounds better than one long loop does. */
enum { STAGED_BLOCKS = 16, STAGED_PAIRS = STAGED_BLOCKS * PAIRS };

enum { MANTISSA_BITS = 23, MANTISSA = (1 << MANTISSA_BITS) - 1 };

static const uint32_t golden_ratio = 0x9e3779b9;

/* The multipliers are those of Chris Wellons's lowbias32. */
ALWAYS_INLINE void hash(uint64_t key, uint32_t first, size_t count, uint32_t *restrict to) {
    uint32_t counter = (uint32_t)key + first * golden_ratio;
    for (size_t item = 0; item < count; item++, counter += golden_ratio) {
        uint32_t bits = (counter ^ (counter >> 16)) * 0x7feb352dU + (uint32_t)(key >> 32);
        bits = (bits ^ (bits >> 15)) * 0x846ca68bU;
        to[item] = bits ^ (bits >> 16);
    }
}

static void uniform(uint64_t key, uint64_t first, size_t count, float *to) {
    while (count > 0) {
        _Alignas(CACHE_LINE) uint32_t bits[STAGED_PAIRS];
        const size_t made = MIN(MIN(count, COUNT_OF(bits)), SPAN - first % SPAN);
        hash(random_derive(key, first / SPAN), first % SPAN, made, bits);
        for (size_t item = 0; item < made; item++) {
            to[item] = (float)(int32_t)(bits[item] >> 8) * 0x1p-24F;
        }
        first += made;
        count -= made;
        to += made;
    }
}

/* sqrt(-2 ln u), to 3 parts in 100,000, for the u in (0, 1] that the upper 31 bits stand for. */
ALWAYS_INLINE float radius(uint32_t bits) {
    /* u is 2^-halvings (1 - rest / 2). */
    const uint32_t below_one = float_bits(0x1p31F) - float_bits((float)(int32_t)(bits >> 1 | 1));
    const float halvings = (float)(int32_t)(below_one >> MANTISSA_BITS);
    const float rest = (float)(int32_t)(below_one & MANTISSA) * 0x1p-23F;
    const float series =
        1.0000445F +
        rest * (0.24788887F + rest * (0.098957973F + rest * (rest * 0.046579946F - 0.0072382227F)));
    return sqrtf(halvings * 1.3862944F + rest * series);
}

/* Box and Muller's method. The hash and its multiple by the golden ratio fill the unit square as
 * an even lattice of 2^32 points, so one hash gives both the radius and the angle. */
static void normal_blocks(uint64_t key, uint64_t first, size_t blocks, float *restrict to) {
    _Alignas(CACHE_LINE) uint32_t bits[STAGED_PAIRS];
    _Alignas(CACHE_LINE) float radii[STAGED_PAIRS];
    const size_t pairs = blocks * PAIRS;
    hash(random_derive(key, first / SPAN), first % SPAN / 2, pairs, bits);
    for (size_t pair = 0; pair < pairs; pair++) {
        radii[pair] = radius(bits[pair]);
    }
    for (size_t done = 0; done + PAIRS <= pairs; done += PAIRS) {
#pragma GCC unroll 1
        for (size_t pair = 0; pair < PAIRS; pair++) {
            /* The top bit picks half of the circle, and the rest up to a right angle either way. */
            const uint32_t turn = bits[done + pair] * golden_ratio;
            const float length = bits_float(float_bits(radii[done + pair]) ^ (turn & 0x80000000U));
            const float angle = (float)(int32_t)(turn << 1) * 0x1p-31F;
            const float square = angle * angle;
            const float sine =
                angle * (1.5703201F + square * (square * 0.071860847F - 0.64211338F));
            const float cosine =
                0.9999933F + square * (square * (0.25258013F - square * 0.019095608F) - 1.2334845F);
            to[2 * done + pair] = length * sine;
            to[2 * done + PAIRS + pair] = length * cosine;
        }
    }
}

static void normal(uint64_t key, uint64_t first, size_t count, float *to) {
    while (count > 0) {
        const size_t skipped = first % BLOCK;
        size_t made = MIN(count, BLOCK - skipped);
        if (made < BLOCK) {
            float block[BLOCK];
            normal_blocks(key, first - skipped, 1, block);
            memcpy(to, block + skipped, made * sizeof *to);
        } else {
            const size_t blocks = MIN(MIN(count, SPAN - first % SPAN) / BLOCK, STAGED_BLOCKS);
            normal_blocks(key, first, blocks, to);
            made = blocks * BLOCK;
        }
        first += made;
        count -= made;
        to += made;
    }
}

static void add_noise_bytes(const uint8_t *from, const float *noise, noise_scale scale,
                            size_t count, uint8_t *restrict to) {
    const int32_t least = scale.clip ? 0 : INT32_MIN;
    const int32_t most = scale.clip ? UINT8_MAX : INT32_MAX;
    for (size_t item = 0; item < count; item++) {
        const int32_t level = from[item] + (int32_t)(scale.mean + noise[item] * scale.sigma);
        const int32_t raised = MAX(level, least);
        to[item] = (uint8_t)MIN(raised, most);
    }
}

static void add_noise_floats(const float *from, const float *noise, noise_scale scale, size_t count,
                             float *restrict to) {
    const float least = scale.clip ? 0 : -INFINITY;
    const float most = scale.clip ? 1 : INFINITY;
    for (size_t item = 0; item < count; item++) {
        /* In this order, NaN stays. */
        const float level = from[item] + (scale.mean + noise[item] * scale.sigma);
        const float raised = MAX(least, level);
        to[item] = MIN(most, raised);
    }
}

void LEVEL_NAME(noise_init)(kernels *table) {
    table->effect.uniform = uniform;
    table->effect.normal = normal;
    table->effect.add_noise_bytes = add_noise_bytes;
    table->effect.add_noise_floats = add_noise_floats;
}
