/* Cuts a collation into parts for the team: first to survey lists, then to write the results. */
#include "base/team.h"
#include "source/arrow/survey.h"
#include "source/arrow/walk.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    PIECE_ROWS = 1 << 16,
    PART_BYTES = 1 << 18, /* less is not worth waking a thread for */
    PARTS_A_THREAD = 16,  /* of one piece, at most */
    STREAMED_BYTES = 16 << 20,
};

typedef struct column {
    route way;
    list_survey lengths;
} column;

/* Rows of one chunk, for one leaf. */
typedef struct piece {
    size_t leaf;
    const struct ArrowArray *chunk;
    span rows;
    span items;       /* where they go in the result */
    size_t parts_end; /* it is written by the parts from the last piece's end up to this */
} piece;

typedef struct job {
    const stoker_collation *given;
    stoker_collated *results;
    column *columns;
    piece *pieces; /* leaf by leaf */
    size_t pieces_a_leaf;
    size_t piece_count;
    uint64_t rows;
    uint64_t bytes;       /* that are to be written */
    pthread_mutex_t lock; /* over the columns' lengths */
} job;

static size_t useful_threads(const job *self, uint64_t parts) {
    return CLAMP(MIN(self->given->threads, parts), 1, TEAM_MOST_THREADS);
}

static stoker_status cut_pieces(job *self, stoker_error *error) {
    const stoker_collation *const given = self->given;
    for (size_t chunk = 0; chunk < given->chunk_count; chunk++) {
        const uint64_t rows = (uint64_t)given->chunks[chunk].length;
        if (rows >= MOST_ITEMS - self->rows) {
            return FAIL(error, STOKER_BAD_SAMPLE, "an Arrow chunk has an impossible length");
        }
        self->rows += rows;
        self->pieces_a_leaf += DIVIDE_UP(rows, PIECE_ROWS);
    }
    self->columns = calloc(given->leaf_count, sizeof *self->columns);
    self->pieces = calloc(self->pieces_a_leaf + 1, given->leaf_count * sizeof *self->pieces);
    if (!self->columns || !self->pieces) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t leaf = 0; leaf < given->leaf_count; leaf++) {
        for (size_t chunk = 0; chunk < given->chunk_count; chunk++) {
            const uint64_t rows = (uint64_t)given->chunks[chunk].length;
            for (uint64_t first = 0; first < rows; first += PIECE_ROWS) {
                self->pieces[self->piece_count++] =
                    (piece){.leaf = leaf,
                            .chunk = &given->chunks[chunk],
                            .rows = {first, MIN(rows - first, PIECE_ROWS)}};
            }
        }
    }
    return STOKER_OK;
}

static stoker_status survey_piece(void *context, size_t part, size_t seat, stoker_error *error) {
    (void)seat;
    job *const self = context;
    piece *const own = &self->pieces[part];
    column *const owner = &self->columns[own->leaf];
    if (owner->way.fixed == 0) {
        return STOKER_OK;
    }
    list_survey found = {0};
    RETURN_IF_FAILED(survey_rows(&found, &owner->way, own->chunk, own->rows, error));
    own->items.count = found.items;
    pthread_mutex_lock(&self->lock);
    survey_merge(&owner->lengths, &found);
    pthread_mutex_unlock(&self->lock);
    return STOKER_OK;
}

static stoker_status survey_all(job *self, stoker_error *error) {
    size_t varying = 0;
    for (size_t leaf = 0; leaf < self->given->leaf_count; leaf++) {
        route *const way = &self->columns[leaf].way;
        RETURN_IF_FAILED(route_find(way, self->given->schema, &self->given->leaves[leaf], error));
        varying += way->fixed > 0;
    }
    const size_t threads = useful_threads(self, varying * self->rows / PIECE_ROWS);
    return team_run(threads, varying ? self->piece_count : 0, survey_piece, self, error);
}

/* Gives each piece its place in the result, and the result its shape and size. */
static stoker_status lay_out(const job *self, const route *way, piece *pieces,
                             stoker_collated *result, stoker_error *error) {
    uint64_t total = 0;
    for (piece *own = pieces; own < pieces + self->pieces_a_leaf; own++) {
        const bool counted = way->joined || multiply_counts(own->rows.count, way->layers[0].items,
                                                            &own->items.count);
        if (!counted || total + own->items.count >= MOST_ITEMS) {
            return FAIL_TOO_LARGE(way, error);
        }
        own->items.first = total;
        total += own->items.count;
    }
    result->bytes.size = total * number_size(way->leaf->dtype);
    result->joined = way->joined;
    result->extents[result->axes++] = way->joined ? total : self->rows;
    for (size_t depth = 0; depth < way->last && !way->joined; depth++) {
        if (layer_is_list(&way->layers[depth])) {
            result->extents[result->axes++] = way->layers[depth].size;
        }
    }
    return STOKER_OK;
}

/* NULL unless the pieces lie ready, one right after the other, as slices of one array do. */
static const uint8_t *find_shared(const job *self, const route *way, const piece *pieces) {
    const size_t size = number_size(way->leaf->dtype);
    stoker_bytes all = {0};
    for (const piece *own = pieces; own < pieces + self->pieces_a_leaf; own++) {
        const stoker_bytes ready = walk_find_ready(way, own->chunk, own->rows);
        all.data = all.data ? all.data : ready.data;
        if (!ready.data || ready.data != all.data + all.size ||
            ready.size != own->items.count * size) {
            return NULL;
        }
        all.size += ready.size;
    }
    return all.data;
}

static stoker_status prepare_result(job *self, size_t leaf, size_t *parts, stoker_error *error) {
    route *const way = &self->columns[leaf].way;
    piece *const pieces = self->pieces + leaf * self->pieces_a_leaf;
    stoker_collated *const result = &self->results[leaf];
    if (way->fixed > 0) {
        RETURN_IF_FAILED(survey_apply(&self->columns[leaf].lengths, way, error));
    }
    RETURN_IF_FAILED(lay_out(self, way, pieces, result, error));
    result->bytes.data = way->leaf->share ? find_shared(self, way, pieces) : NULL;
    if (!result->bytes.data) {
        result->buffer = stoker_buffer_lend(result->bytes.size);
        if (!result->buffer) {
            return FAIL_TOO_LARGE(way, error);
        }
        result->bytes.data = stoker_buffer_data(result->buffer);
        self->bytes += result->bytes.size;
    }
    const size_t threads = useful_threads(self, SIZE_MAX);
    const size_t most = threads > 1 ? threads * PARTS_A_THREAD : 1;
    for (piece *own = pieces; own < pieces + self->pieces_a_leaf; own++) {
        const uint64_t bytes = own->items.count * number_size(way->leaf->dtype);
        *parts += result->buffer ? CLAMP(bytes / PART_BYTES, 1, most) : 0;
        own->parts_end = *parts;
    }
    return STOKER_OK;
}

static const piece *piece_of_part(const job *self, size_t part) {
    size_t low = 0;
    for (size_t high = self->piece_count - 1; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (self->pieces[middle].parts_end > part) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return &self->pieces[low];
}

/* A part is a share of a piece's items rather than of its rows, since one row may be huge. */
static stoker_status write_part(void *context, size_t part, size_t seat, stoker_error *error) {
    (void)seat;
    const job *const self = context;
    const piece *const own = piece_of_part(self, part);
    const route *const way = &self->columns[own->leaf].way;
    const size_t first_part = own > self->pieces ? own[-1].parts_end : 0;
    const uint64_t share = own->items.count / (own->parts_end - first_part);
    const uint64_t start = (part - first_part) * share;
    const uint64_t end = part + 1 == own->parts_end ? own->items.count : start + share;
    item_sink sink = {.way = way,
                      .kernels = kernels_get(),
                      .result = stoker_buffer_data(self->results[own->leaf].buffer),
                      .place = own->items.first,
                      .window = {own->items.first + start, end - start},
                      .streaming = self->bytes >= STREAMED_BYTES,
                      .error = error};
    span rows = own->rows;
    const uint64_t row_items = way->layers[0].items;
    if (!way->joined && row_items > 0) {
        const uint64_t skipped = start / row_items;
        rows = (span){rows.first + skipped, DIVIDE_UP(end, row_items) - skipped};
        sink.place += skipped * row_items;
    }
    const stoker_status status = walk_rows(&sink, own->chunk, rows);
    sink.kernels->casts.end_streams();
    return status;
}

static stoker_status run(job *self, stoker_error *error) {
    RETURN_IF_FAILED(cut_pieces(self, error));
    RETURN_IF_FAILED(survey_all(self, error));
    size_t parts = 0;
    for (size_t leaf = 0; leaf < self->given->leaf_count; leaf++) {
        RETURN_IF_FAILED(prepare_result(self, leaf, &parts, error));
    }
    return team_run(useful_threads(self, self->bytes / PART_BYTES), parts, write_part, self, error);
}

stoker_status stoker_collate(const stoker_collation *collation, stoker_collated *results,
                             stoker_error *error) {
    if (collation->leaf_count == 0) {
        return STOKER_OK;
    }
    memset(results, 0, collation->leaf_count * sizeof *results);
    job self = {.given = collation, .results = results};
    pthread_mutex_init(&self.lock, NULL);
    const stoker_status status = run(&self, error);
    pthread_mutex_destroy(&self.lock);
    free(self.columns);
    free(self.pieces);
    for (size_t leaf = 0; status != STOKER_OK && leaf < collation->leaf_count; leaf++) {
        stoker_buffer_release(results[leaf].buffer);
        results[leaf] = (stoker_collated){0};
    }
    return status;
}
