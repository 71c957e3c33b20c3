/* Patterns of light and shade. */
#include "kernel/kernels.h"

#include <math.h>

static void distances(const float *squares, float square, size_t count, float *restrict to) {
    for (size_t item = 0; item < count; item++) {
        to[item] = sqrtf(squares[item] + square);
    }
}

/* Takes a float's bits to an integer with the same order, and back. Compilers vectorise the least
 * and the greatest only of integers. */
ALWAYS_INLINE int32_t ordered(uint32_t bits) {
    return (int32_t)(bits ^ ((uint32_t)((int32_t)bits >> 31) >> 1));
}

static void widen_bounds(const float *values, size_t count, float bounds[2]) {
    int32_t least = ordered(float_bits(bounds[0]));
    int32_t greatest = ordered(float_bits(bounds[1]));
    for (size_t item = 0; item < count; item++) {
        const int32_t value = ordered(float_bits(values[item]));
        least = MIN(least, value);
        greatest = MAX(greatest, value);
    }
    bounds[0] = bits_float((uint32_t)ordered((uint32_t)least));
    bounds[1] = bits_float((uint32_t)ordered((uint32_t)greatest));
}

static void plasma_corners(const float *values, float scale, float offset, const float *noise,
                           float amplitude, size_t count, float *restrict to) {
    for (size_t item = 0; item < count; item++) {
        to[item] = (values[item] * scale + offset) + (noise[item] - 0.5F) * (2 * amplitude);
    }
}

ALWAYS_INLINE float new_point(plasma_points points, size_t item) {
    const float mean = ((points.around[0][item] + points.around[1][item]) +
                        (points.around[2][item] + points.around[3][item])) *
                       0.25F;
    const float moved = mean + (points.noise[item] - 0.5F) * (2 * points.amplitude);
    /* GCC would not vectorise a choice between floats, as it may skip an exception. */
    return bits_float(float_bits(moved) & -(uint32_t)((int32_t)float_bits(mean) > 0));
}

static void plasma_centres(const plasma_points *given, size_t count, float *restrict to) {
    const plasma_points points = *given;
    for (size_t item = 0; item < count; item++) {
        to[item] = new_point(points, item);
    }
}

static void plasma_between(const plasma_points *given, size_t count, float *restrict to) {
    const plasma_points points = *given;
    for (size_t item = 0; item < count; item++) {
        to[2 * item] = points.around[0][item];
        to[2 * item + 1] = new_point(points, item);
    }
}

void LEVEL_NAME(patterns_init)(kernels *table) {
    table->effect.distances = distances;
    table->effect.widen_bounds = widen_bounds;
    table->effect.plasma_corners = plasma_corners;
    table->effect.plasma_centres = plasma_centres;
    table->effect.plasma_between = plasma_between;
}
