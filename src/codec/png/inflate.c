#include "codec/png/inflate.h"

#include "base/numbers.h"

/* zlib inflates this much between two checks for cancelling; it also stays in the cache. */
enum { PIECE = 128 << 10 };

/* Deflate needs two bits for its longest match, of 258 bytes. */
enum { BEST_RATIO = 258 * 4 };

#ifdef STOKER_HAVE_LIBDEFLATE
#include <libdeflate.h>

/* libdeflate needs all input and output in memory, and cannot be interrupted. At its slowest,
 * some 200 MB/s, this much takes well under a second. */
enum { LARGEST_AT_ONCE = 128 << 20 };

static const uint8_t *join_chunks(const png_file *file, arena *memory) {
    if (file->data_chunks == 1) {
        return file->first_data.data.data;
    }
    uint8_t *const joined = arena_allocate(memory, file->data_bytes, 1);
    png_chunk chunk = file->first_data;
    for (size_t done = 0; joined && done < file->data_bytes; chunk = png_chunk_after(chunk)) {
        memcpy(joined + done, chunk.data.data, chunk.data.size);
        done += chunk.data.size;
    }
    return joined;
}

/* Leaves to zlib all but a sound stream of the expected size: zlib can say what is wrong. */
static bool inflate_at_once(png_inflater *self, const png_file *file) {
    if (self->expected > LARGEST_AT_ONCE || file->data_bytes > LARGEST_AT_ONCE) {
        return false;
    }
    self->whole = self->whole ? self->whole : libdeflate_alloc_decompressor();
    const uint8_t *const packed = join_chunks(file, &self->space->scratch);
    self->window = arena_allocate(&self->space->scratch, self->expected, 1);
    return self->whole && packed && self->window &&
           libdeflate_zlib_decompress(self->whole, packed, file->data_bytes, self->window,
                                      self->expected, NULL) == LIBDEFLATE_SUCCESS;
}

void png_inflater_release(png_inflater *self) {
    libdeflate_free_decompressor(self->whole);
}
#else
static bool inflate_at_once(png_inflater *self, const png_file *file) {
    (void)self;
    (void)file;
    return false;
}

void png_inflater_release(png_inflater *self) {
    (void)self;
}
#endif

static void *allocate(void *memory, uInt count, uInt item_size) {
    return arena_allocate(memory, count, item_size);
}

static void leave_to_arena(void *memory, void *allocation) {
    (void)memory;
    (void)allocation;
}

stoker_status png_zlib_start(z_stream *stream, arena *memory, stoker_error *error) {
    *stream = (z_stream){.zalloc = allocate, .zfree = leave_to_arena, .opaque = memory};
    return inflateInit(stream) == Z_OK ? STOKER_OK : FAIL_NO_MEMORY(error);
}

static stoker_status verify_chunks(const png_file *file, const workspace *space,
                                   stoker_error *error) {
    png_chunk chunk = file->first_data;
    for (size_t index = 0; index < file->data_chunks; index++, chunk = png_chunk_after(chunk)) {
        RETURN_IF_FAILED(workspace_check(space, error));
        RETURN_IF_FAILED(png_chunk_verify(chunk, error));
    }
    return STOKER_OK;
}

static stoker_status fail_early_end(stoker_error *error) {
    return FAIL(error, STOKER_BAD_SAMPLE, "the PNG's pixel data ends early");
}

stoker_status png_inflater_start(png_inflater *self, const png_file *file, size_t expected,
                                 workspace *space, stoker_error *error) {
    *self = (png_inflater){.whole = self->whole, .space = space, .expected = expected};
    RETURN_IF_FAILED(verify_chunks(file, space, error));
    /* A header alone must not make a worker touch gigabytes. */
    if (expected / BEST_RATIO > file->data_bytes) {
        return fail_early_end(error);
    }
    if (inflate_at_once(self, file)) {
        self->end = expected;
        self->finished = true;
        return STOKER_OK;
    }
    self->capacity = 1 + png_row_bytes(file, file->width) + PIECE;
    self->window = arena_allocate(&space->scratch, self->capacity, 1);
    if (!self->window) {
        return FAIL_NO_MEMORY(error);
    }
    RETURN_IF_FAILED(png_zlib_start(&self->zlib, &space->scratch, error));
    self->chunk = file->first_data;
    self->chunks_left = file->data_chunks - 1;
    self->zlib.next_in = self->chunk.data.data;
    self->zlib.avail_in = (uInt)self->chunk.data.size;
    return STOKER_OK;
}

/* Appends to the window, which has room. */
static stoker_status inflate_piece(png_inflater *self, stoker_error *error) {
    z_stream *const zlib = &self->zlib;
    RETURN_IF_FAILED(workspace_check(self->space, error));
    while (zlib->avail_in == 0 && self->chunks_left > 0) {
        self->chunk = png_chunk_after(self->chunk);
        self->chunks_left--;
        zlib->next_in = self->chunk.data.data;
        zlib->avail_in = (uInt)self->chunk.data.size;
    }
    zlib->next_out = self->window + self->end;
    zlib->avail_out = (uInt)MIN(self->capacity - self->end, PIECE);
    const int result = inflate(zlib, Z_NO_FLUSH);
    self->end = (size_t)(zlib->next_out - self->window);
    self->finished = result == Z_STREAM_END;
    switch (result) {
    case Z_OK:
    case Z_STREAM_END:
        return STOKER_OK;
    case Z_BUF_ERROR:
        return fail_early_end(error);
    case Z_MEM_ERROR:
        return FAIL_NO_MEMORY(error);
    default:
        return FAIL(error, STOKER_BAD_SAMPLE, "the PNG's pixel data is damaged: zlib says \"%s\"",
                    zlib->msg ? zlib->msg : zError(result));
    }
}

static stoker_status refill(png_inflater *self, size_t size, stoker_error *error) {
    memmove(self->window, self->window + self->start, self->end - self->start);
    self->end -= self->start;
    self->start = 0;
    while (self->end < size) {
        RETURN_IF_FAILED(self->finished ? fail_early_end(error) : inflate_piece(self, error));
    }
    return STOKER_OK;
}

stoker_status png_inflater_read(png_inflater *self, size_t size, const uint8_t **bytes,
                                stoker_error *error) {
    if (self->end - self->start < size) {
        RETURN_IF_FAILED(refill(self, size, error));
    }
    *bytes = self->window + self->start;
    self->start += size;
    return STOKER_OK;
}

stoker_status png_inflater_finish(png_inflater *self, stoker_error *error) {
    /* Some encoders leave bytes after the last row. More than the image again is a bomb. */
    while (!self->finished) {
        if (self->zlib.total_out > 2 * self->expected + PIECE) {
            return FAIL(error, STOKER_BAD_SAMPLE,
                        "the PNG holds far more pixel data than its size allows");
        }
        self->start = 0;
        self->end = 0;
        RETURN_IF_FAILED(inflate_piece(self, error));
    }
    return STOKER_OK;
}
