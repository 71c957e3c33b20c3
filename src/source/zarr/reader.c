#include "source/zarr/reader.h"

#include "base/status.h"
#include "source/zarr/cursor.h"

#include <stdlib.h>

enum {
    MOST_VISITS = 512,
    RUN_BYTES = 256 << 10,   /* read at a time, so that they are still in the cache when summed */
    DIRECT_BYTES = 16 << 10, /* from this size on, a chunk is worth a system call of its own */
};

/* One chunk, and the picks in it. */
typedef struct visit {
    stretch picked;
    uint64_t first_row;
    size_t across; /* numbers the file's chunks across the rows, of those in the array */
    stoker_range range;
} visit;

struct reader {
    const reading *job;
    const grid *array;
    zarr_file file;
    cursor at;
    box piece;
    arena scratch;
    hold items;
    stoker_buffer *run;

    /* Chunks that follow each other closely in the file, and are to be read in one call. */
    size_t waiting;
    visit visits[MOST_VISITS];
};

reader *reader_create(const reading *job) {
    reader *const self = malloc(sizeof *self);
    if (self) {
        memset(self, 0, offsetof(reader, visits));
        self->job = job;
        self->array = &job->array;
        self->piece = job->whole;
        self->piece.finish = job->array.chunk.variable ? hold_items : NULL;
        self->piece.context = &self->items;
    }
    return self;
}

void reader_destroy(reader *self) {
    if (self) {
        zarr_file_close(&self->file);
        arena_release(&self->scratch);
        hold_release(&self->items);
        stoker_buffer_release(self->run);
        free(self);
    }
}

static stoker_status blame(const reader *self, stretch picked, stoker_status status,
                           stoker_error *error) {
    if (status == STOKER_OK) {
        return status;
    }
    const picks *const rows = &self->job->rows;
    return grid_blame(self->array, self->at.position, picks_at(rows, picked.from).row,
                      picks_at(rows, picked.to - 1).row, status, error);
}

static chunk_place find_chunk(reader *self, const visit *chunk) {
    return cursor_find(&self->at, self->array, chunk->first_row, chunk->across, &self->piece);
}

/* Where the chunk's items go as they are, if they are wanted just so; or NULL. */
static uint8_t *whole_target(const reader *self, const visit *chunk) {
    const reading *const job = self->job;
    const size_t count = chunk->picked.to - chunk->picked.from;
    if (!job->array.whole_rows || count != job->array.chunk_rows ||
        picks_run(&job->rows, chunk->picked) != count) {
        return NULL;
    }
    return job->to + picks_at(&job->rows, chunk->picked.from).slot * job->whole.steps[0];
}

static stoker_bytes *listed_item(const reader *self, size_t number) {
    return (stoker_bytes *)self->job->to + picks_at(&self->job->rows, number).slot;
}

static void measure_item(const reader *self, const visit *chunk) {
    const stoker_chunk_format *const format = self->array->chunk.format;
    const size_t around = 2 * (size_t)VLEN_NUMBER_BYTES + format->codecs.size * CRC_BYTES;
    const size_t stored = chunk->range.size;
    for (size_t number = chunk->picked.from; number < chunk->picked.to; number++) {
        listed_item(self, number)->size = stored ? stored - MIN(stored, around) : format->fill.size;
    }
}

static stoker_status place_item(const reader *self, stretch picked, const stoker_bytes *item,
                                stoker_error *error) {
    for (size_t number = picked.from; number < picked.to; number++) {
        const stoker_bytes place = *listed_item(self, number);
        if (place.size != item->size) {
            return FAIL(error, STOKER_UNSUPPORTED, "an item has changed its size");
        }
        if (place.size > 0) {
            memcpy((uint8_t *)place.data, item->data, place.size);
        }
    }
    return STOKER_OK;
}

/* Without items, it gives out fill. */
static stoker_status give_out(reader *self, const visit *chunk, const uint8_t *items,
                              stoker_error *error) {
    const reading *const job = self->job;
    const box_source source = chunk_source(&job->array.chunk, items);
    if (job->pass == PASS_PLACING) {
        return place_item(self, chunk->picked, (const stoker_bytes *)source.start, error);
    }
    uint8_t *const corner = job->to + find_chunk(self, chunk).offset;
    for (stretch left = chunk->picked; left.from < left.to; left.from += self->piece.extents[0]) {
        const pick first = picks_at(&job->rows, left.from);
        box_source rows = source;
        rows.start += (first.row - chunk->first_row) * source.steps[0];
        self->piece.extents[0] = picks_run(&job->rows, left);
        box_copy(&self->piece, rows, corner + first.slot * job->whole.steps[0]);
    }
    return self->items.failed ? FAIL_NO_MEMORY(error) : STOKER_OK;
}

static stoker_status unpack(reader *self, const visit *chunk, stoker_bytes stored,
                            stoker_error *error) {
    uint8_t *const target = whole_target(self, chunk);
    const uint8_t *items = NULL;
    stoker_status status =
        chunk_decode(&self->array->chunk, stored, &self->scratch, target, &items, error);
    if (status == STOKER_OK && !target) {
        status = give_out(self, chunk, items, error);
    }
    if (self->scratch.used > 0 || self->scratch.overflow) {
        arena_reset(&self->scratch);
    }
    return blame(self, chunk->picked, status, error);
}

static stoker_status read_waiting(reader *self, stoker_error *error) {
    const size_t count = self->waiting;
    self->waiting = 0;
    if (count == 0) {
        return STOKER_OK;
    }
    const visit *const first = &self->visits[0];
    const visit *const last = &self->visits[count - 1];
    const size_t size = last->range.offset + last->range.size - first->range.offset;
    if (!self->run || stoker_buffer_size(self->run) < size) {
        stoker_buffer_release(self->run);
        if (!(self->run = stoker_buffer_lend(size + size / 4))) {
            return FAIL_NO_MEMORY(error);
        }
    }
    uint8_t *const run = stoker_buffer_data(self->run);
    const stoker_status status =
        read_into(self->file.descriptor, first->range.offset, run, size, error);
    RETURN_IF_FAILED(blame(self, (stretch){first->picked.from, last->picked.to}, status, error));
    for (const visit *chunk = first; chunk <= last; chunk++) {
        const uint8_t *const stored = run + (chunk->range.offset - first->range.offset);
        RETURN_IF_FAILED(unpack(self, chunk, (stoker_bytes){stored, chunk->range.size}, error));
    }
    return STOKER_OK;
}

static stoker_status wait_for_neighbours(reader *self, const visit *chunk, stoker_error *error) {
    if (self->waiting > 0) {
        const stoker_range last = self->visits[self->waiting - 1].range;
        const stoker_range next = chunk->range;
        const uint64_t end = last.offset + last.size;
        if (next.offset < end || next.offset - end > CALL_BYTES || self->waiting == MOST_VISITS ||
            next.offset + next.size - self->visits[0].range.offset > RUN_BYTES) {
            RETURN_IF_FAILED(read_waiting(self, error));
        }
    }
    self->visits[self->waiting++] = *chunk;
    return STOKER_OK;
}

/* For a chunk whose only codec is its checksum. */
static stoker_status read_and_sum(const reader *self, stoker_range range, uint8_t *to,
                                  stoker_error *error) {
    const size_t size = range.size - CRC_BYTES;
    uint8_t stored[CRC_BYTES];
    uint32_t sum = UINT32_MAX;
    for (size_t done = 0; done < size; done += RUN_BYTES) {
        const struct iovec piece = {to + done, MIN(size - done, RUN_BYTES)};
        const struct iovec ending = {stored, done + piece.iov_len == size ? sizeof stored : 0};
        RETURN_IF_FAILED(
            read_pieces(self->file.descriptor, range.offset + done, piece, ending, error));
        sum = self->array->chunk.table->crc32c(sum, to + done, piece.iov_len, NULL);
    }
    return chunk_check_sum(sum, stored, error);
}

/* For a chunk without codecs, of which any row can be read alone. */
static stoker_status read_rows_alone(const reader *self, const visit *chunk, stoker_error *error) {
    const reading *const job = self->job;
    const size_t row_bytes = job->whole.steps[0];
    for (stretch left = chunk->picked; left.from < left.to;) {
        const pick first = picks_at(&job->rows, left.from);
        const size_t count = picks_run(&job->rows, left);
        const uint64_t offset = chunk->range.offset + (first.row - chunk->first_row) * row_bytes;
        uint8_t *const to = job->to + first.slot * row_bytes;
        RETURN_IF_FAILED(read_into(self->file.descriptor, offset, to, count * row_bytes, error));
        left.from += count;
    }
    return STOKER_OK;
}

static stoker_status visit_stored(reader *self, visit *chunk, stoker_error *error) {
    const grid *const array = self->array;
    const stoker_status found =
        zarr_file_locate(&self->file, array, find_chunk(self, chunk).in_file, &chunk->range, error);
    RETURN_IF_FAILED(blame(self, chunk->picked, found, error));
    if (self->job->pass == PASS_MEASURING) {
        measure_item(self, chunk);
        return STOKER_OK;
    }
    if (chunk->range.size == 0) {
        return give_out(self, chunk, NULL, error);
    }
    if (array->whole_rows && chunk->range.size >= DIRECT_BYTES) {
        const size_t codecs = array->array->chunk.codecs.size;
        const size_t count = chunk->picked.to - chunk->picked.from;
        if (codecs == 0 && (!self->job->rows.list || count <= chunk->range.size / CALL_BYTES)) {
            return blame(self, chunk->picked, read_rows_alone(self, chunk, error), error);
        }
        uint8_t *const target = whole_target(self, chunk);
        if (codecs == 1 && array->chunk.exact_codecs == 1 && target) {
            return blame(self, chunk->picked, read_and_sum(self, chunk->range, target, error),
                         error);
        }
    }
    return wait_for_neighbours(self, chunk, error);
}

static int compare_numbers(const void *left, const void *right) {
    const uint64_t one = *(const uint64_t *)left;
    const uint64_t other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

static stoker_status visit_fetched(reader *self, const visit *chunk, stoker_error *error) {
    const stoker_zarr_fetched *const fetched = self->job->fetched;
    const uint64_t number = find_chunk(self, chunk).in_array;
    const uint64_t *const found =
        fetched->count > 0
            ? bsearch(&number, fetched->numbers, fetched->count, sizeof number, compare_numbers)
            : NULL;
    if (found) {
        return unpack(self, chunk, fetched->chunks[found - fetched->numbers], error);
    }
    RETURN_IF_FAILED(blame(self, chunk->picked, zarr_allow_missing(self->array, error), error));
    return give_out(self, chunk, NULL, error);
}

static stoker_status enter_file(reader *self, file_part part, stoker_error *error) {
    const picks *const rows = &self->job->rows;
    const bool moved =
        cursor_move(&self->at, self->array, picks_at(rows, part.picked.from).row, part.column);
    if (self->job->fetched) {
        return STOKER_OK;
    }
    if (moved) {
        zarr_file_close(&self->file);
        RETURN_IF_FAILED(zarr_file_open(&self->file, self->array, self->at.position, error));
    }
    const uint64_t last_row = picks_at(rows, part.picked.to - 1).row;
    return zarr_file_check_rows(&self->file, last_row % self->array->file_rows + 1, error);
}

stoker_status reader_run(reader *self, file_part part, stoker_error *error) {
    const reading *const job = self->job;
    RETURN_IF_FAILED(blame(self, part.picked, enter_file(self, part, error), error));
    const size_t first_across = self->at.chunks_across * part.slice / part.slices;
    const size_t end_across = self->at.chunks_across * (part.slice + 1) / part.slices;
    for (stretch left = part.picked; left.from < left.to;) {
        const uint64_t row = picks_at(&job->rows, left.from).row;
        const uint64_t first_row = row - row % job->array.chunk_rows;
        const size_t end = picks_below(&job->rows, left, first_row + job->array.chunk_rows);
        for (size_t across = first_across; across < end_across; across++) {
            visit chunk = {.picked = {left.from, end}, first_row, across};
            RETURN_IF_FAILED(job->fetched ? visit_fetched(self, &chunk, error)
                                          : visit_stored(self, &chunk, error));
        }
        left.from = end;
    }
    return read_waiting(self, error);
}
