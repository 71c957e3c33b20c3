/* Paints over a copy of a part of an image, in the coordinates of the whole. */
#ifndef STOKER_TRANSFORM_EFFECT_PAINTER_H
#define STOKER_TRANSFORM_EFFECT_PAINTER_H

#include "transform/step.h"

typedef struct painter {
    stoker_image image;
    rectangle part;
    size_t pixel_bytes;
} painter;

/* Replaces the image, which views that part, by the copy. */
stoker_status painter_start(painter *self, rectangle part, stoker_image *image, workspace *space,
                            stoker_error *error);

/* `paint` is a row of one colour, as long as what shows of the area. */
static inline void painter_fill(const painter *self, rectangle area, const uint8_t *paint) {
    const rectangle shown = rectangle_within(rectangle_overlap(area, self->part), self->part);
    for (int32_t row = 0; shown.width > 0 && row < shown.height; row++) {
        memcpy(image_row(&self->image, shown.top + row) + (size_t)shown.left * self->pixel_bytes,
               paint, (size_t)shown.width * self->pixel_bytes);
    }
}

/* Fails for an image too large for an effect whose work is that of the whole, whatever part of it
 * is needed. */
stoker_status require_bounded_area(stoker_shape shape, const char *name, stoker_error *error);

enum { MOST_HEIGHT = 65535 };

/* Likewise, for one whose cost grows with the height however narrow the image is. */
stoker_status require_bounded_height(stoker_shape shape, const char *name, stoker_error *error);

#endif
