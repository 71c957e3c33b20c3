/* Decodes a region of an image of any format, upright and in the mode asked for. */
#ifndef STOKER_CODEC_DECODER_H
#define STOKER_CODEC_DECODER_H

#include "codec/codec.h"

enum { MOST_CODECS = 4 };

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

/* `encoded` is borrowed until the image has been read. */
stoker_status decoder_open(decoder *self, stoker_bytes encoded, stoker_decode_options options,
                           workspace *space, opened_image *image, stoker_error *error);

/* For an image without pixels, once. */
stoker_status decoder_read(opened_image *image, rectangle region, row_sink *sink,
                           stoker_error *error);

void decoder_release(decoder *self);

#endif
