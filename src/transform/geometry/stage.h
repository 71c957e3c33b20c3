/* A warp's input, copied into a margin of its border so that samplers need no bounds. */
#ifndef STOKER_TRANSFORM_GEOMETRY_STAGE_H
#define STOKER_TRANSFORM_GEOMETRY_STAGE_H

#include "transform/geometry/warp.h"

typedef struct stage {
    const step *owner;
    const warp_kernels *kernel;
    warp_layout layout;
    warp_source source;
} stage;

/* The coordinates of some pixels, widened at each end by so many half pixels. */
static inline warp_range stage_range(int32_t first, int32_t count, int32_t halves) {
    return (warp_range){first * WARP_ONE - halves * (WARP_ONE / 2),
                        (uint32_t)MAX(count + halves, 0) * WARP_ONE};
}

stoker_status stage_build(stage *self, const step *owner, rectangle given,
                          const stoker_image *image, arena *memory, stoker_error *error);

void stage_sample(const stage *self, place_row places, uint8_t *to);

/* Finishes a sampled row under BORDER_FADED. `marks` is scratch: a byte a coordinate. */
void stage_fade(const stage *self, coordinate_row row, uint8_t *marks, uint8_t *pixels);

#endif
