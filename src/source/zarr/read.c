/* Cuts a read into parts, each of which lies in one file. */
#include "base/status.h"
#include "source/zarr/reader.h"

#include <stdlib.h>

/* Work is counted in the bytes that could be copied in the same time. */
enum {
    PART_WORK = 512 << 10,
    THREAD_WORK = 512 << 10, /* less is done before a helper has woken */
    OPENING_WORK = 4 * CALL_BYTES,
    VLEN_ITEM_WORK = 8 << 10, /* a guess between a line of text and a picture */
    UNPACKING_FACTOR = 8,
};

typedef struct plan {
    reading job;
    size_t columns;
    size_t slices;
    double pick_work;
    size_t stretches;
    size_t *ends; /* of the stretches */
    reader **readers;
} plan;

static void weigh(plan *self) {
    const grid *const array = &self->job.array;
    const chunk_layout *const chunk = &array->chunk;
    size_t across = 1;
    self->columns = 1;
    for (size_t axis = 1; axis < array->axes; axis++) {
        self->columns *= DIVIDE_UP(array->chunks[axis], array->in_file[axis]);
        across *= MIN(array->chunks[axis], array->in_file[axis]);
    }
    const size_t codecs = chunk->format->codecs.size;
    const double work = (double)chunk->items *
                        (double)(chunk->variable ? VLEN_ITEM_WORK : chunk->item_size) *
                        (chunk->exact_codecs < codecs ? UNPACKING_FACTOR : 1);
    const double row_work = work / (double)array->chunk_rows;
    const double alone_work = CALL_BYTES + (array->whole_rows && codecs == 0 ? row_work : work);
    self->slices = (size_t)CLAMP((double)across * work / PART_WORK, 1, (double)across);
    self->pick_work = (double)across * (self->job.rows.list ? alone_work : row_work);
}

/* A stretch ends with a chunk, unless a chunk's rows can be read alone. */
static size_t stretch_end(const plan *self, size_t from) {
    const grid *const array = &self->job.array;
    const picks *const rows = &self->job.rows;
    const size_t wanted = (size_t)(PART_WORK / self->pick_work) + 1;
    const uint64_t first = picks_at(rows, from).row;
    const uint64_t last = picks_at(rows, MIN(from + wanted, rows->count) - 1).row;
    const bool alone = array->whole_rows && array->array->chunk.codecs.size == 0 && !rows->list;
    const uint64_t end = MIN(ROUND_UP(last + 1, alone ? 1 : array->chunk_rows),
                             ROUND_UP(first + 1, array->file_rows));
    return picks_below(rows, (stretch){from, rows->count}, end);
}

static stoker_status cut(plan *self, stoker_error *error) {
    for (size_t from = 0; from < self->job.rows.count; from = stretch_end(self, from)) {
        self->stretches++;
    }
    self->ends = calloc(self->stretches + 1, sizeof *self->ends);
    if (!self->ends) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t index = 0; index < self->stretches; index++) {
        self->ends[index + 1] = stretch_end(self, self->ends[index]);
    }
    return STOKER_OK;
}

/* Neighbouring parts are of one file, so that a reader seldom opens it twice. */
static stoker_status read_part(void *context, size_t part, size_t seat, stoker_error *error) {
    const plan *const self = context;
    if (!self->readers[seat] && !(self->readers[seat] = reader_create(&self->job))) {
        return FAIL_NO_MEMORY(error);
    }
    const size_t index = part / self->slices % self->stretches;
    const file_part chosen = {.picked = {self->ends[index], self->ends[index + 1]},
                              .column = part / self->slices / self->stretches,
                              .slice = part % self->slices,
                              .slices = self->slices};
    return reader_run(self->readers[seat], chosen, error);
}

/* With `ends`, the job's rows are lists of vlen items, which are joined afterwards. */
static stoker_status run(plan *self, size_t threads, uint64_t *ends, stoker_buffer **items,
                         stoker_error *error) {
    const reading *const job = &self->job;
    weigh(self);
    RETURN_IF_FAILED(cut(self, error));
    const double work = (double)self->columns * ((double)job->rows.count * self->pick_work +
                                                 (double)self->stretches * OPENING_WORK);
    const size_t seats = (size_t)CLAMP(work / THREAD_WORK, 1, (double)threads);
    self->readers = calloc(seats, sizeof(reader *));
    if (!self->readers) {
        return FAIL_NO_MEMORY(error);
    }
    const size_t parts = self->columns * self->stretches * self->slices;
    stoker_status status = grid_run(&job->array, seats, parts, read_part, self, error);
    if (status == STOKER_OK && ends) {
        const size_t count = job->rows.count * job->whole.steps[0] / sizeof(stoker_bytes);
        status = join_items(&job->array, (const stoker_bytes *)job->to, count, threads, ends, items,
                            error);
    }
    for (size_t seat = 0; seat < seats; seat++) {
        reader_destroy(self->readers[seat]);
    }
    return status;
}

static stoker_status run_for_items(plan *self, size_t threads, uint64_t *ends,
                                   stoker_buffer **items, stoker_error *error) {
    stoker_buffer *const listed =
        stoker_buffer_lend(self->job.rows.count * self->job.whole.steps[0]);
    if (!listed) {
        return FAIL_NO_MEMORY(error);
    }
    self->job.to = stoker_buffer_data(listed);
    const stoker_status status = run(self, threads, ends, items, error);
    stoker_buffer_release(listed);
    return status;
}

stoker_status stoker_zarr_read(const stoker_zarr_array *array, stoker_zarr_rows rows,
                               const stoker_zarr_fetched *fetched, size_t threads, uint8_t *to,
                               stoker_buffer **items, stoker_error *error) {
    plan self = {.job = {.fetched = fetched, .to = to}};
    reading *const job = &self.job;
    RETURN_IF_FAILED(grid_init(&job->array, array, error));
    job->whole = (box){.axes = array->chunk.axes, .item_size = job->array.chunk.item_size};
    box_make_dense(&job->whole, array->extents);
    const bool variable = job->array.chunk.variable;
    stoker_status status = picks_init(&job->rows, rows, array->extents[0], error);
    const size_t seats = CLAMP(threads, 1, TEAM_MOST_THREADS);
    if (status == STOKER_OK && rows.count > 0 && job->whole.steps[0] > 0) {
        status = variable ? run_for_items(&self, seats, (uint64_t *)to, items, error)
                          : run(&self, seats, NULL, NULL, error);
    } else if (status == STOKER_OK && variable) {
        status = join_items(&job->array, NULL, 0, 1, NULL, items, error);
    }
    free(self.readers);
    free(self.ends);
    picks_release(&job->rows);
    return status;
}
