#ifndef STOKER_TRANSFORM_EFFECT_GAUSSIAN_NOISE_H
#define STOKER_TRANSFORM_EFFECT_GAUSSIAN_NOISE_H

#include "kernel/kernels.h"
#include "transform/step.h"

typedef struct gaussian_noise {
    uint64_t key;
    noise_scale scale;
} gaussian_noise;

/* Replaces the image, which is the part `given` of one so many pixels wide, by a noisy one. uint16
 * is always clipped. */
stoker_status gaussian_noise_add(const gaussian_noise *noise, rectangle given, int32_t width,
                                 stoker_image *image, workspace *space, stoker_error *error);

#endif
