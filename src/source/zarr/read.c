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
    size_t threads;
    size_t seats;
    reader **readers; /* one a seat */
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

static stoker_status prepare(plan *self, stoker_error *error) {
    weigh(self);
    RETURN_IF_FAILED(cut(self, error));
    const double work = (double)self->columns * ((double)self->job.rows.count * self->pick_work +
                                                 (double)self->stretches * OPENING_WORK);
    const size_t seats = (size_t)CLAMP(work / THREAD_WORK, 1, (double)self->threads);
    self->readers = calloc(seats, sizeof(reader *));
    self->seats = self->readers ? seats : 0;
    return self->readers ? STOKER_OK : FAIL_NO_MEMORY(error);
}

static stoker_status run(plan *self, reading_pass pass, stoker_error *error) {
    self->job.pass = pass;
    const size_t parts = self->columns * self->stretches * self->slices;
    return grid_run(&self->job.array, self->seats, parts, read_part, self, error);
}

static void dismiss_readers(plan *self) {
    for (size_t seat = 0; seat < self->seats; seat++) {
        reader_destroy(self->readers[seat]);
        self->readers[seat] = NULL;
    }
}

/* The job's rows are lists of vlen items. The buffer is the caller's, also after a failure. */
static stoker_status run_and_join(plan *self, reading_pass pass, uint64_t *ends,
                                  stoker_buffer **joined, stoker_error *error) {
    const reading *const job = &self->job;
    stoker_bytes *const items = (stoker_bytes *)job->to;
    const size_t count = job->rows.count * job->whole.steps[0] / sizeof *items;
    RETURN_IF_FAILED(run(self, pass, error));
    stoker_buffer_release(*joined);
    *joined = lend_for_items(items, count, ends);
    if (!*joined) {
        return FAIL_NO_MEMORY(error);
    }
    if (pass == PASS_ONLY) {
        return join_items(&job->array, items, count, self->threads, ends, *joined, error);
    }
    uint8_t *const data = stoker_buffer_data(*joined);
    for (size_t index = 0; index < count; index++) {
        items[index].data = data + ends[index] - items[index].size;
    }
    const stoker_status status = run(self, PASS_PLACING, error);
    if (status != STOKER_UNSUPPORTED) {
        return status;
    }
    dismiss_readers(self);
    return run_and_join(self, PASS_ONLY, ends, joined, error);
}

static stoker_status read_items(plan *self, uint64_t *ends, stoker_buffer **items,
                                stoker_error *error) {
    reading *const job = &self->job;
    const chunk_layout *const chunk = &job->array.chunk;
    size_t size = 0;
    const bool fits = !__builtin_mul_overflow(job->rows.count, job->whole.steps[0], &size);
    stoker_buffer *const listed = fits ? stoker_buffer_lend(size) : NULL;
    if (!listed) {
        return FAIL_NO_MEMORY(error);
    }
    job->to = stoker_buffer_data(listed);
    const bool measurable = !job->fetched && job->array.axes == 1 && chunk->items == 1 &&
                            chunk->exact_codecs == chunk->format->codecs.size;
    stoker_buffer *joined = NULL;
    const stoker_status status =
        run_and_join(self, measurable ? PASS_MEASURING : PASS_ONLY, ends, &joined, error);
    stoker_buffer_release(listed);
    if (status == STOKER_OK) {
        *items = joined;
    } else {
        stoker_buffer_release(joined);
    }
    return status;
}

static stoker_status read_picked(plan *self, stoker_buffer **items, stoker_error *error) {
    const reading *const job = &self->job;
    if (job->rows.count > 0 && job->whole.steps[0] > 0) {
        RETURN_IF_FAILED(prepare(self, error));
    }
    return job->array.chunk.variable ? read_items(self, (uint64_t *)job->to, items, error)
                                     : run(self, PASS_ONLY, error);
}

stoker_status stoker_zarr_read(const stoker_zarr_array *array, stoker_zarr_rows rows,
                               const stoker_zarr_fetched *fetched, size_t threads, uint8_t *to,
                               stoker_buffer **items, stoker_error *error) {
    plan self = {.job = {.fetched = fetched, .to = to},
                 .threads = CLAMP(threads, 1, TEAM_MOST_THREADS)};
    reading *const job = &self.job;
    RETURN_IF_FAILED(grid_init(&job->array, array, error));
    job->whole = (box){.axes = array->chunk.axes, .item_size = job->array.chunk.item_size};
    box_make_dense(&job->whole, array->extents);
    stoker_status status = picks_init(&job->rows, rows, array->extents[0], error);
    if (status == STOKER_OK) {
        status = read_picked(&self, items, error);
    }
    dismiss_readers(&self);
    free(self.readers);
    free(self.ends);
    picks_release(&job->rows);
    return status;
}
