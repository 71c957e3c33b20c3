#include "codec/png/writer.h"

#include "base/status.h"
#include "codec/png/chunks.h"
#include "codec/png/predict.h"

#include <stdlib.h>

enum {
    WORD = 4,
    CHUNK_HEAD = 2 * WORD, /* its length and its type */
    CHUNK_FRAME = CHUNK_HEAD + WORD,
    HEADER_BYTES = 13,
    FILE_FRAME = PNG_SIGNATURE_BYTES + HEADER_BYTES + 3 * CHUNK_FRAME,
};

#ifdef STOKER_HAVE_LIBDEFLATE
#include <libdeflate.h>

/* The lowest level whose files of photos, and of masks, are no larger than those of Pillow. */
enum { LEVEL = 6 };

static bool start_compressor(png_writer *self) {
    self->compressor = self->compressor ? self->compressor : libdeflate_alloc_compressor(LEVEL);
    return self->compressor;
}

static size_t most_deflated(png_writer *self, size_t size) {
    return libdeflate_zlib_compress_bound(self->compressor, size);
}

static size_t deflate_rows(png_writer *self, stoker_bytes rows, uint8_t *to, size_t room) {
    return libdeflate_zlib_compress(self->compressor, rows.data, rows.size, to, room);
}

static uint32_t crc_of(const uint8_t *data, size_t size) {
    return libdeflate_crc32(0, data, size);
}

void png_writer_release(png_writer *self) {
    libdeflate_free_compressor(self->compressor);
}
#else
#include <zlib.h>

/* As small as Pillow's files of photos; higher levels only take longer. */
enum { LEVEL = 4, MEMORY_LEVEL = 8 };

static bool start_compressor(png_writer *self) {
    if (self->compressor) {
        return deflateReset(self->compressor) == Z_OK;
    }
    self->compressor = calloc(1, sizeof(z_stream));
    return self->compressor && deflateInit2(self->compressor, LEVEL, Z_DEFLATED, MAX_WBITS,
                                            MEMORY_LEVEL, Z_FILTERED) == Z_OK;
}

static size_t most_deflated(png_writer *self, size_t size) {
    return deflateBound(self->compressor, size);
}

/* With room for the bound, one call finishes the stream. */
static size_t deflate_rows(png_writer *self, stoker_bytes rows, uint8_t *to, size_t room) {
    z_stream *const stream = self->compressor;
    stream->next_in = (uint8_t *)rows.data;
    stream->avail_in = (uInt)rows.size;
    stream->next_out = to;
    stream->avail_out = (uInt)room;
    return deflate(stream, Z_FINISH) == Z_STREAM_END ? stream->total_out : 0;
}

static uint32_t crc_of(const uint8_t *data, size_t size) {
    return (uint32_t)crc32_z(0, data, size);
}

void png_writer_release(png_writer *self) {
    if (self->compressor) {
        deflateEnd(self->compressor);
        free(self->compressor);
    }
}
#endif

static void put_word(uint8_t *to, uint32_t word) {
    for (size_t byte = 0; byte < WORD; byte++) {
        to[byte] = (uint8_t)(word >> (8 * (WORD - 1 - byte)));
    }
}

/* Frames the data that lies at `chunk + CHUNK_HEAD`, and returns where the next chunk begins. */
static uint8_t *close_chunk(uint8_t *chunk, const char *type, size_t size) {
    put_word(chunk, (uint32_t)size);
    memcpy(chunk + WORD, type, WORD);
    put_word(chunk + CHUNK_HEAD + size, crc_of(chunk + WORD, WORD + size));
    return chunk + CHUNK_FRAME + size;
}

static uint8_t *write_header(stoker_shape shape, uint8_t *file) {
    static const uint8_t signature[] = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};
    static const uint8_t colour_types[] = {[1] = 0, [2] = 4, [3] = 2, [4] = 6}; /* by channels */
    uint8_t header[HEADER_BYTES] = {[2 * WORD] = (uint8_t)(8 * dtype_size(shape.dtype)),
                                    colour_types[shape.channels]};
    put_word(header, (uint32_t)shape.width);
    put_word(header + WORD, (uint32_t)shape.height);
    memcpy(file, signature, PNG_SIGNATURE_BYTES);
    memcpy(file + PNG_SIGNATURE_BYTES + CHUNK_HEAD, header, HEADER_BYTES);
    return close_chunk(file + PNG_SIGNATURE_BYTES, "IHDR", HEADER_BYTES);
}

/* STOKER_ENCODE_MAX_BYTES keeps the pixels within one chunk, which holds 2^31 - 1 bytes. */
stoker_status png_write(png_writer *self, const stoker_strided_image *image, arena *memory,
                        stoker_bytes *file, stoker_error *error) {
    stoker_bytes rows;
    RETURN_IF_FAILED(png_predict(image, memory, &rows, error));
    if (!start_compressor(self)) {
        return FAIL_NO_MEMORY(error);
    }
    const size_t room = most_deflated(self, rows.size);
    uint8_t *const start = arena_allocate(memory, FILE_FRAME + room, 1);
    if (!start) {
        return FAIL_NO_MEMORY(error);
    }
    uint8_t *const pixels = write_header(image->shape, start);
    const size_t deflated = deflate_rows(self, rows, pixels + CHUNK_HEAD, room);
    if (deflated == 0) {
        return FAIL(error, STOKER_INVALID, "the PNG's pixels could not be deflated");
    }
    const uint8_t *const end = close_chunk(close_chunk(pixels, "IDAT", deflated), "IEND", 0);
    *file = (stoker_bytes){start, (size_t)(end - start)};
    return STOKER_OK;
}
