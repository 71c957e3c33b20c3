/* A stored image, opened so that any part of it can be had. */
#ifndef STOKER_ENGINE_PICTURE_H
#define STOKER_ENGINE_PICTURE_H

#include "codec/decoder.h"
#include "engine/image_cache.h"
#include "source/column.h"
#include "transform/resize.h"

typedef struct picture_input {
    stored_value stored;
    scan *prepared;    /* may be NULL */
    cache_place place; /* for its decoded pixels; with a NULL cache they are not kept */
    const int32_t *annotated_sides; /* its column's; may be NULL */
    bool keep_channels;             /* if it is pixels, whatever the mode */
    const char *path;               /* of a video that has not been read, or NULL */
} picture_input;

static inline bool picture_awaits_survey(picture_input input) {
    return input.prepared && input.prepared->state == SCAN_UNSURVEYED;
}

typedef struct picture {
    opened_image opened; /* it is yet to be decoded if it has no pixels */
    rectangle held;      /* the part that those pixels are of */
} picture;

static inline picture picture_of(stoker_image pixels) {
    return (picture){{.shape = pixels.shape, .pixels = pixels}, shape_rectangle(pixels.shape)};
}

stoker_status picture_open(picture *self, picture_input input, stoker_decode_options options,
                           decoder *codecs, workspace *space, stoker_error *error);

/* Decodes a region, once, into the resizer if there is one and otherwise into `collected`. */
stoker_status picture_decode(picture *self, rectangle region, const resizer *resize,
                             stoker_image collected, workspace *space, stoker_error *error);

/* Decodes a region into scratch memory, unless the picture has its pixels. */
stoker_status picture_hold(picture *self, rectangle region, workspace *space, stoker_error *error);

/* Views a part of what is held. */
static inline stoker_image picture_view(const picture *self, rectangle part) {
    return image_view(&self->opened.pixels, rectangle_within(part, self->held));
}

/* Replaces misaligned pixels with a copy. */
stoker_status image_align(stoker_image *image, arena *memory, stoker_error *error);

#endif
