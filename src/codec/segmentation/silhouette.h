/* The pixels that one polygon or one run-length code covers. */
#ifndef STOKER_CODEC_SEGMENTATION_SILHOUETTE_H
#define STOKER_CODEC_SEGMENTATION_SILHOUETTE_H

#include "base/image.h"
#include "base/workspace.h"

/* COCO's shapes run down the columns. So each is traced by marking the cells at which a column
 * enters or leaves it, and one sweep down the rows then fills it. */
typedef struct silhouette {
    rectangle area; /* of the image; it has pixels */
    uint8_t *cells; /* dense, and 0 or 1 */
} silhouette;

static inline uint8_t *silhouette_row(const silhouette *self, int32_t row) {
    return self->cells + (size_t)(row - self->area.top) * (size_t)self->area.width;
}

/* The column is one of the area's, and the row may be any. */
static inline void silhouette_cross(const silhouette *self, int64_t column, int64_t row) {
    if (row < self->area.top + self->area.height) {
        silhouette_row(self, (int32_t)MAX(row, self->area.top))[column - self->area.left] ^= 1;
    }
}

typedef struct tracer {
    /* Checks a shape, which it may replace with another form in scratch memory, and finds a
     * rectangle around it. That may reach outside the image, or have no pixels. */
    stoker_status (*measure)(stoker_bytes *shape, stoker_shape image, rectangle *bounds,
                             workspace *space, stoker_error *error);

    /* Marks the crossings of a measured shape. */
    stoker_status (*trace)(stoker_bytes shape, stoker_shape image, const silhouette *marks,
                           const workspace *space, stoker_error *error);
} tracer;

/* Pairs of int32: x and y, in fifths of a pixel. INT32_MIN stands for what was not a number. */
extern const tracer polygon_tracer;

/* Each is a height and a width as uint32, and then the lengths of the runs of background and of
 * object in turn: as uint32, or as the text of COCO's compressed form. */
extern const tracer runs_tracer;
extern const tracer compressed_runs_tracer;

#endif
