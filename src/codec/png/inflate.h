/* Inflating a PNG's IDAT chunks: at once with libdeflate where it can, or in pieces with zlib. */
#ifndef STOKER_CODEC_PNG_INFLATE_H
#define STOKER_CODEC_PNG_INFLATE_H

#include "codec/png/chunks.h"

#define ZLIB_CONST
#include <zlib.h>

/* All zeros is a new one. It serves one image after another, and must not be moved. */
typedef struct png_inflater {
    struct libdeflate_decompressor *whole; /* made on first use */
    workspace *space;
    size_t expected; /* bytes that the image should inflate to */

    uint8_t *window; /* window[start .. end) is inflated and not yet read */
    size_t capacity;
    size_t start;
    size_t end;
    bool finished; /* the stream has ended, and its checksum is right */

    z_stream zlib;
    png_chunk chunk; /* the one that zlib is reading */
    size_t chunks_left;
} png_inflater;

/* Checks the chunks' CRCs. `expected` counts the rows with their filter bytes. */
stoker_status png_inflater_start(png_inflater *self, const png_file *file, size_t expected,
                                 workspace *space, stoker_error *error);

/* The next bytes, no more than one row's, valid until the next call. */
stoker_status png_inflater_read(png_inflater *self, size_t size, const uint8_t **bytes,
                                stoker_error *error);

/* After the last row, goes on to the stream's checksum. */
stoker_status png_inflater_finish(png_inflater *self, stoker_error *error);

void png_inflater_release(png_inflater *self);

/* Readies a stream whose memory is the arena's, so that it needs no inflateEnd. */
stoker_status png_zlib_start(z_stream *stream, arena *memory, stoker_error *error);

#endif
