/* A regular JPEG rewritten with the plainest headers, for a decoder that forgives less than ours.
 * Metadata, stray bytes between segments, and whatever follows the scan are left out. */
#ifndef STOKER_CODEC_JPEG_PLAIN_H
#define STOKER_CODEC_JPEG_PLAIN_H

#include "codec/jpeg/frame.h"

/* Three tables of quantizers and four codes take under 1,400. */
enum { MOST_PLAIN_HEADERS = 1536 };

typedef struct plain_jpeg {
    uint8_t headers[MOST_PLAIN_HEADERS];
    size_t headers_size;
    stoker_bytes scan;
} plain_jpeg;

/* For the frame of a scan that is ready: whether baseline JPEG can express it. */
bool plain_jpeg_possible(const frame *header);

plain_jpeg plain_jpeg_of(const frame *header);
size_t plain_jpeg_size(const plain_jpeg *self);
void plain_jpeg_write(const plain_jpeg *self, uint8_t *to);

#endif
