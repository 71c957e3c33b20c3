/* Steps that change each pixel by itself, with its channels taken apart. */
#ifndef STOKER_TRANSFORM_COLOUR_PLANES_H
#define STOKER_TRANSFORM_COLOUR_PLANES_H

#include "kernel/kernels.h"
#include "transform/plan.h"

/* One channel of a row, on the scale of its dtype. Storing rounds and clamps to uint16. */
void plane_load(const stoker_image *image, int32_t row, int32_t channel, float *to);
void plane_store(const float *from, const stoker_image *image, int32_t row, int32_t channel);

/* Replaces the image by one of another dtype, with white kept white. Like ToDtype, it rounds down.
 */
stoker_status image_rescale(stoker_image *image, stoker_dtype dtype, workspace *space,
                            stoker_error *error);

/* The most pixels of a strip, whose planes then stay in the first cache. */
enum { STRIP_PIXELS = 2048 };

/* Some pixels of a uint8 image. A grey image gives three equal planes. */
typedef struct strip {
    rectangle part;
    colour_planes planes;
    colour_planes spare;
    _Alignas(CACHE_LINE) uint8_t memory[2][3 * STRIP_PIXELS];
} strip;

/* Loads the strip after `self->part`, which starts as all zeros. False after the last. */
bool strip_next(strip *self, const stoker_image *image);

/* From 0 to 1, whatever the dtype. */
typedef struct colour {
    float levels[3];
} colour;

typedef struct recolouring {
    /* For uint8. It may repoint the planes. */
    void (*change_strip)(const double *numbers, strip *pixels);
    colour (*change_colour)(const double *numbers, colour given);
    double numbers[3];
} recolouring;

/* From 1 or 3 channels to 1 or 3. */
stoker_status plan_recolour(plan *drawn, recolouring change, int32_t channels, stoker_error *error);

/* These fail, in the name of a transform, for other numbers of channels. */
stoker_status require_rgb(const plan *drawn, const char *name, stoker_error *error);
stoker_status require_grey_or_rgb(const plan *drawn, const char *name, stoker_error *error);

static inline float colour_highest(colour given) {
    const float higher = MAX(given.levels[0], given.levels[1]);
    return MAX(higher, given.levels[2]);
}

static inline float colour_lowest(colour given) {
    const float lower = MIN(given.levels[0], given.levels[1]);
    return MIN(lower, given.levels[2]);
}

/* Grey as torchvision has it for floats. */
static inline float colour_luma(colour given) {
    return 0.2989F * given.levels[0] + 0.587F * given.levels[1] + 0.114F * given.levels[2];
}

#endif
