#include "source/zarr/maker.h"

#include "base/status.h"
#include "source/zarr/compression.h"
#include "source/zarr/file.h"
#include "source/zarr/output.h"

#include <inttypes.h>

/* So much of the old file is read at a time, which stays in the cache until it is copied. */
enum { WINDOW_BYTES = 256 << 10 };

/* The making of one shard. Rows are the array's. */
typedef struct maker {
    const writing *job;
    const grid *array;
    stoker_zarr_shard *shard;
    uint64_t first_row;
    uint64_t kept_end;
    uint64_t end;
    stretch picked;

    zarr_file old; /* opened only if a row is taken from it */
    stoker_buffer *window;
    stoker_range in_window;
    output out;
    stoker_buffer *index;
    arena scratch;
} maker;

static stoker_status open_old(maker *self, stoker_error *error) {
    const stoker_zarr_shard *const shard = self->shard;
    const uint64_t position[STOKER_CHUNK_MAX_AXES] = {shard->position};
    return shard->old.data
               ? zarr_file_adopt(&self->old, self->array, shard->position, shard->old, error)
               : zarr_file_open(&self->old, self->array, position, error);
}

static stoker_status move_window(maker *self, stoker_range wanted, stoker_error *error) {
    const uint64_t size = MIN(MAX(wanted.size, WINDOW_BYTES), self->old.size - wanted.offset);
    if (!self->window || stoker_buffer_size(self->window) < size) {
        stoker_buffer_release(self->window);
        self->window = stoker_buffer_lend(size);
    }
    if (!self->window) {
        return FAIL_NO_MEMORY(error);
    }
    self->in_window = (stoker_range){wanted.offset, size};
    return read_into(self->old.descriptor, wanted.offset, stoker_buffer_data(self->window), size,
                     error);
}

/* Gives the stored chunk that begins at a row, of which the rows below `end` are wanted. It lasts
 * until the next call. */
static stoker_status take_old(maker *self, uint64_t row, uint64_t end, stoker_bytes *stored,
                              stoker_error *error) {
    if (!self->old.exists) {
        RETURN_IF_FAILED(open_old(self, error));
    }
    RETURN_IF_FAILED(zarr_file_check_rows(&self->old, end - self->first_row, error));
    const size_t chunk = (row - self->first_row) / self->array->chunk_rows;
    stoker_range range;
    RETURN_IF_FAILED(zarr_file_locate(&self->old, self->array, chunk, &range, error));
    if (self->shard->old.data) {
        *stored = (stoker_bytes){self->shard->old.data + range.offset, range.size};
        return STOKER_OK;
    }
    if (range.offset < self->in_window.offset ||
        range.offset + range.size > self->in_window.offset + self->in_window.size) {
        RETURN_IF_FAILED(move_window(self, range, error));
    }
    const uint8_t *const window = stoker_buffer_data(self->window);
    *stored = (stoker_bytes){window + (range.offset - self->in_window.offset), range.size};
    return STOKER_OK;
}

/* Copying the chunk also sums it, and so checks it. */
static stoker_status keep_chunk(maker *self, uint64_t row, stoker_error *error) {
    stoker_bytes stored;
    RETURN_IF_FAILED(take_old(self, row, row + self->array->chunk_rows, &stored, error));
    stored.size -= MIN(stored.size, CRC_BYTES);
    if (stored.size == 0) {
        return FAIL(error, STOKER_BAD_SAMPLE, "a chunk holds nothing");
    }
    RETURN_IF_FAILED(output_put(&self->out, stored, error));
    RETURN_IF_FAILED(chunk_check_sum(self->out.sum, stored.data + stored.size, error));
    return output_put_sum(&self->out, error);
}

static stoker_status put_compressed(maker *self, stoker_bytes plain, stoker_error *error) {
    const stoker_zarr_array *const array = self->array->array;
    if (array->chunk.codecs.data[0] == STOKER_CODEC_ZSTD) {
        stoker_bytes packed;
        RETURN_IF_FAILED(compress_zstd(plain, array->chunk.level, &self->scratch, &packed, error));
        return output_put(&self->out, packed, error);
    }
    stoker_buffer *packed = NULL;
    RETURN_IF_FAILED(array->hook.code(array->hook.context, true, plain, &packed, error));
    const stoker_status status = output_put(
        &self->out, (stoker_bytes){stoker_buffer_data(packed), stoker_buffer_size(packed)}, error);
    stoker_buffer_release(packed);
    return status;
}

static stoker_status put_dense(maker *self, const uint8_t *rows, stoker_error *error) {
    const chunk_layout *const chunk = &self->array->chunk;
    const stoker_bytes plain = {rows, chunk->items * chunk->item_size};
    RETURN_IF_FAILED(chunk->format->codecs.size > 1 ? put_compressed(self, plain, error)
                                                    : output_put(&self->out, plain, error));
    return output_put_sum(&self->out, error);
}

static stoker_status put_item(maker *self, stoker_bytes item, stoker_error *error) {
    const uint32_t header[] = {1, (uint32_t)item.size};
    if (item.size > STOKER_CHUNK_MAX_BYTES - sizeof header) {
        return FAIL(error, STOKER_INVALID, "a value has %zu bytes, and the limit is %" PRIu64,
                    item.size, STOKER_CHUNK_MAX_BYTES - sizeof header);
    }
    RETURN_IF_FAILED(
        output_put(&self->out, (stoker_bytes){(const uint8_t *)header, sizeof header}, error));
    RETURN_IF_FAILED(output_put(&self->out, item, error));
    return output_put_sum(&self->out, error);
}

/* How many different rows below `end` are picked. */
static uint64_t count_picked(const picks *rows, stretch picked, uint64_t end) {
    picked.to = picks_below(rows, picked, end);
    uint64_t count = picked.to - picked.from;
    for (size_t index = picked.from + 1; rows->list && index < picked.to; index++) {
        count -= rows->list[index].row == rows->list[index - 1].row;
    }
    return count;
}

/* For a chunk that has old rows, or fill, or new ones that are not neighbours. */
static stoker_status assemble(maker *self, uint64_t row, stretch picked, stoker_error *error) {
    const chunk_layout *const chunk = &self->array->chunk;
    const picks *const rows = &self->job->rows;
    const uint64_t chunk_end = row + self->array->chunk_rows;
    const uint64_t kept_end = CLAMP(self->kept_end, row, chunk_end);
    uint8_t *const dense = arena_allocate(&self->scratch, chunk->items, chunk->item_size);
    if (!dense) {
        return FAIL_NO_MEMORY(error);
    }
    if (count_picked(rows, picked, kept_end) < kept_end - row) {
        stoker_bytes stored;
        const uint8_t *items = NULL;
        RETURN_IF_FAILED(take_old(self, row, kept_end, &stored, error));
        RETURN_IF_FAILED(chunk_decode(chunk, stored, &self->scratch, dense, &items, error));
    }
    const uint64_t unused = (chunk_end - kept_end) * chunk->row_bytes / chunk->item_size;
    box rest = {.axes = 1, .item_size = chunk->item_size};
    box_make_dense(&rest, &unused);
    box_copy(&rest, chunk_source(chunk, NULL), dense + (kept_end - row) * chunk->row_bytes);
    for (size_t index = picked.from; index < picked.to; index++) {
        const pick each = picks_at(rows, index);
        memcpy(dense + (each.row - row) * chunk->row_bytes,
               self->job->given->dense + each.slot * chunk->row_bytes, chunk->row_bytes);
    }
    return put_dense(self, dense, error);
}

static stoker_status put_chunk(maker *self, uint64_t row, stretch picked, stoker_error *error) {
    const writing *const job = self->job;
    const uint64_t chunk_rows = job->array.chunk_rows;
    const size_t count = picked.to - picked.from;
    if (count == 0 && row + chunk_rows <= self->kept_end) {
        return keep_chunk(self, row, error);
    }
    if (job->array.chunk.variable) {
        return put_item(self, job->given->items[picks_at(&job->rows, picked.to - 1).slot], error);
    }
    if (count == chunk_rows && picks_run(&job->rows, picked) == count) {
        const size_t slot = picks_at(&job->rows, picked.from).slot;
        return put_dense(self, job->given->dense + slot * job->array.chunk.row_bytes, error);
    }
    return assemble(self, row, picked, error);
}

static stoker_status blame(const maker *self, uint64_t row, uint64_t end, stoker_status status,
                           stoker_error *error) {
    if (status == STOKER_OK) {
        return status;
    }
    const uint64_t position[STOKER_CHUNK_MAX_AXES] = {self->shard->position};
    return grid_blame(self->array, position, row, MIN(end, self->end) - 1, status, error);
}

static stoker_status put_chunks(maker *self, stoker_range *ranges, stoker_error *error) {
    const uint64_t chunk_rows = self->array->chunk_rows;
    stretch left = self->picked;
    for (uint64_t row = self->first_row; row < self->end; row += chunk_rows) {
        const stretch picked = {left.from, picks_below(&self->job->rows, left, row + chunk_rows)};
        const uint64_t start = self->out.size;
        const stoker_status status = put_chunk(self, row, picked, error);
        RETURN_IF_FAILED(blame(self, row, row + chunk_rows, status, error));
        *ranges++ = (stoker_range){start, self->out.size - start};
        arena_reset(&self->scratch);
        left.from = picked.to;
    }
    return STOKER_OK;
}

static stoker_status put_ending(maker *self, stoker_bytes index, stoker_error *error) {
    const shard_mark mark = {SHARD_MAGIC, self->array->array->mark, self->shard->position,
                             self->end - self->first_row,
                             index_stamp(self->array, self->end).value};
    if (mark.array) {
        RETURN_IF_FAILED(
            output_put(&self->out, (stoker_bytes){(const uint8_t *)&mark, sizeof mark}, error));
        output_restart_sum(&self->out);
    }
    RETURN_IF_FAILED(output_put(&self->out, index, error));
    RETURN_IF_FAILED(output_put_sum(&self->out, error));
    return output_finish(&self->out, self->shard, error);
}

static size_t expected_size(const maker *self) {
    const grid *const array = self->array;
    const size_t chunks = DIVIDE_UP(self->end - self->first_row, array->chunk_rows);
    size_t size = chunks * (array->chunk.items * array->chunk.item_size + CRC_BYTES);
    for (size_t index = self->picked.from; array->chunk.variable && index < self->picked.to;
         index++) {
        size += self->job->given->items[picks_at(&self->job->rows, index).slot].size;
    }
    return size + (array->chunk.variable ? self->shard->old.size : 0) + sizeof(shard_mark) +
           array->index_bytes;
}

static stoker_status find_rows(maker *self, stoker_error *error) {
    const picks *const rows = &self->job->rows;
    const uint64_t file_rows = self->array->file_rows;
    if (self->shard->position >= MOST_ITEMS / file_rows) {
        return FAIL(error, STOKER_INVALID, "a shard lies past the last possible row");
    }
    self->first_row = self->shard->position * file_rows;
    const uint64_t limit = self->first_row + file_rows;
    self->picked = (stretch){picks_find(rows, self->first_row), picks_find(rows, limit)};
    self->kept_end = CLAMP(self->job->given->kept, self->first_row, limit);
    if (self->picked.from == self->picked.to) {
        return FAIL(error, STOKER_INVALID, "no row lies in shard %" PRIu64, self->shard->position);
    }
    self->end = MAX(self->kept_end, picks_at(rows, self->picked.to - 1).row + 1);
    const stretch added = {picks_find(rows, self->kept_end), self->picked.to};
    if (count_picked(rows, added, limit) != self->end - self->kept_end) {
        return FAIL(error, STOKER_INVALID, "the new rows leave a gap after row %" PRId64,
                    (int64_t)self->kept_end - 1);
    }
    return STOKER_OK;
}

static stoker_status make(maker *self, stoker_error *error) {
    RETURN_IF_FAILED(find_rows(self, error));
    const size_t index_bytes = self->array->chunks_in_file * sizeof(stoker_range);
    self->index = stoker_buffer_lend(index_bytes);
    if (!self->index) {
        return FAIL_NO_MEMORY(error);
    }
    stoker_range *const ranges = memset(stoker_buffer_data(self->index), 0xff, index_bytes);
    stoker_status status = output_open(&self->out, self->shard->path, expected_size(self),
                                       self->job->given->eager, error);
    if (status == STOKER_OK) {
        RETURN_IF_FAILED(put_chunks(self, ranges, error));
        status = put_ending(self, (stoker_bytes){(const uint8_t *)ranges, index_bytes}, error);
    }
    return blame(self, self->first_row, self->end, status, error);
}

stoker_status make_shard(const writing *job, stoker_zarr_shard *shard, stoker_error *error) {
    maker self = {.job = job, .array = &job->array, .shard = shard};
    const stoker_status status = make(&self, error);
    zarr_file_close(&self.old);
    stoker_buffer_release(self.window);
    stoker_buffer_release(self.index);
    output_release(&self.out);
    arena_release(&self.scratch);
    return status;
}
