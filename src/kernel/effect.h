/* Kernels that make noise and lay things over an image. The rules of kernels.h hold. */
#ifndef STOKER_KERNEL_EFFECT_H
#define STOKER_KERNEL_EFFECT_H

#include "base/image.h"

/* Normal values are quickest in runs that start and end at a multiple of this. */
enum { NOISE_BLOCK = 32 };

/* How a normal value becomes a change of level, on the scale of the image's dtype. */
typedef struct noise_scale {
    float mean;
    float sigma;
    bool clip; /* to black and white; otherwise uint8 wraps round */
} noise_scale;

/* A level becomes level + strength (gain level + lift white), where a pixel's strength is
 * pattern scale + offset. For uint8, the strength, the gain and the lift are from -1 to 1. */
typedef struct shading {
    const float *pattern; /* a value for each pixel of the row */
    float scale;
    float offset;
    float gain;
    float lift;
} shading;

/* The four neighbours of each new point of a plasma, and a uniform value for it. */
typedef struct plasma_points {
    const float *around[4];
    const float *noise;
    float amplitude;
} plasma_points;

typedef struct effect_kernels {
    /* The values at `count` positions from `first` on. Each depends only on the key and its
     * position. The two kinds are not independent under one key. */
    void (*uniform)(uint64_t key, uint64_t first, size_t count, float *to); /* in [0, 1) */
    void (*normal)(uint64_t key, uint64_t first, size_t count, float *to);  /* within 6.6 of 0 */

    /* The first truncates each change, which must be within 2^30 of 0. */
    void (*add_noise_bytes)(const uint8_t *from, const float *noise, noise_scale scale,
                            size_t count, uint8_t *to);
    void (*add_noise_floats)(const float *from, const float *noise, noise_scale scale, size_t count,
                             float *to);

    /* One row of uint8 pixels, rounded and clamped. */
    void (*shade)(const shading *how, const uint8_t *from, size_t width, size_t channels,
                  uint8_t *to);

    /* sqrt(squares + square). */
    void (*distances)(const float *squares, float square, size_t count, float *to);

    /* Widens `bounds`, a least and a greatest, to hold the finite values. */
    void (*widen_bounds)(const float *values, size_t count, float bounds[2]);

    /* value scale + offset, moved by up to the amplitude. */
    void (*plasma_corners)(const float *values, float scale, float offset, const float *noise,
                           float amplitude, size_t count, float *to);

    /* A new point is its neighbours' mean, moved by up to the amplitude, or 0 unless that mean is
     * positive. The second writes each after its first neighbour, so twice as many. */
    void (*plasma_centres)(const plasma_points *points, size_t count, float *to);
    void (*plasma_between)(const plasma_points *points, size_t count, float *to);
} effect_kernels;

/* clang-format off */
#define EFFECT_FAMILIES(X, level) \
    X(noise, level) \
    X(patterns, level) \
    X(shade, level)
/* clang-format on */

#endif
