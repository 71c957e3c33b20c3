/* Decodes a region of an image of any format, upright and in the mode asked for. */
#ifndef STOKER_CODEC_DECODER_H
#define STOKER_CODEC_DECODER_H

#include "codec/jpeg/jpeg.h"

enum { MOST_CODECS = 5 };

/* A worker's codecs. All zeros is a new one. */
typedef struct decoder {
    void *states[MOST_CODECS];
} decoder;

/* An image whose headers are read. It lives in the workspace's scratch memory. */
typedef struct opened_image {
    stoker_shape shape;  /* of the result */
    stoker_image pixels; /* the result itself, if the hook made it; otherwise NULL pixels */
    const codec *format;
    codec_job job;
} opened_image;

/* Looks at an image ahead of opening it; see jpeg_prepare. NULL if that is of no use. */
scan *decoder_prepare(decoder *self, stoker_bytes encoded, stoker_decode_options options,
                      entry_sources sources, arena *memory);

/* Surveys together all the prepared images that are waiting. */
void decoder_survey(decoder *self, arena *memory, const workspace *space);

/* `encoded` is borrowed until the image has been read. `prepared` may be NULL. */
stoker_status decoder_open(decoder *self, stoker_bytes encoded, scan *prepared,
                           stoker_decode_options options, workspace *space, opened_image *image,
                           stoker_error *error);

/* Makes an image smaller by 2, 4 or 8, if its format has a cheap way to. A last pixel that is only
 * partly covered may come first once the image is upright: the margins say how much of it is not.
 */
bool decoder_reduce(opened_image *image, int32_t factor, double *left_margin, double *top_margin);

/* For an image without pixels, once. */
stoker_status decoder_read(opened_image *image, rectangle region, row_sink *sink,
                           stoker_error *error);

void decoder_release(decoder *self);

#endif
