#include "source/arrow/walk.h"

#include <inttypes.h>

typedef struct walker {
    item_sink *sink;
    const route *way;
    arrow_array arrays[STOKER_ARROW_MAX_DEPTH];
} walker;

static stoker_status walk_elements(walker *self, size_t depth, span elements);

static stoker_status put_lengths(walker *self, span run) {
    const size_t last = self->way->last;
    uint64_t lengths[CAST_BLOCK];
    for (uint64_t done = 0; done < run.count; done += CAST_BLOCK) {
        const size_t count = MIN(run.count - done, CAST_BLOCK);
        for (size_t slot = 0; slot < count; slot++) {
            const span one = {run.first + done + slot, 1};
            lengths[slot] =
                array_contents(&self->arrays[last], &self->way->layers[last], one).count;
            if (lengths[slot] >= MOST_ITEMS) {
                return FAIL_OUTSIDE(self->way, self->sink->error);
            }
        }
        const number_run block = {(const uint8_t *)lengths, STOKER_NUMBER_INT64, count};
        RETURN_IF_FAILED(sink_put(self->sink, block));
    }
    return STOKER_OK;
}

static stoker_status walk_valid(walker *self, size_t depth, span run) {
    const layer *const type = &self->way->layers[depth];
    const arrow_array *const array = &self->arrays[depth];
    if (!array_lists_fit(array, type, run)) {
        return FAIL_IN(self->way, self->sink->error, STOKER_BAD_SAMPLE,
                       "has a tensor without the %" PRIu64 " items of its shape", type->size);
    }
    const uint64_t step = layer_is_contiguous(type) && !type->padded ? run.count : 1;
    for (uint64_t at = run.first; at < run.first + run.count; at += step) {
        const span contents = array_contents(array, type, (span){at, step});
        if (type->kind == LAYER_TEXT_VIEWS) {
            self->arrays[depth + 1].values = array_viewed_text(array, at);
            if (!self->arrays[depth + 1].values) {
                return FAIL_OUTSIDE(self->way, self->sink->error);
            }
        }
        RETURN_IF_FAILED(walk_elements(self, depth + 1, contents));
        if (type->padded) {
            sink_put_padding(self->sink, (type->size - contents.count) * type[1].items);
        }
    }
    return STOKER_OK;
}

static stoker_status walk_elements(walker *self, size_t depth, span elements) {
    const layer *const type = &self->way->layers[depth];
    const arrow_array *const array = &self->arrays[depth];
    if (!array_locate(array, &elements)) {
        return FAIL_OUTSIDE(self->way, self->sink->error);
    }
    if (elements.count > 0 && type->kind == LAYER_NUMBERS) {
        return sink_put_array(self->sink, array, elements);
    }
    if (type->kind == LAYER_DICTIONARY && type[1].kind == LAYER_NUMBERS) {
        return sink_put_looked_up(self->sink, array, elements);
    }
    while (elements.count > 0) {
        const span run = array_take_run(array, &elements);
        if (type->kind == LAYER_NULLS || !array_is_valid(array, run.first)) {
            RETURN_IF_FAILED(sink_put_nulls(self->sink, run.count * type->items));
        } else if (depth == self->way->last) {
            RETURN_IF_FAILED(put_lengths(self, run));
        } else {
            RETURN_IF_FAILED(walk_valid(self, depth, run));
        }
    }
    return STOKER_OK;
}

stoker_status walk_rows(item_sink *sink, const struct ArrowArray *chunk, span rows) {
    walker self = {.sink = sink, .way = sink->way};
    RETURN_IF_FAILED(chunk_open(self.way, chunk, self.arrays, sink->error));
    return walk_elements(&self, 0, rows);
}

/* As array_locate, but also false if there are none, or one is null. */
static bool locate_valid(const arrow_array *array, span *elements) {
    if (elements->count == 0 || !array_locate(array, elements)) {
        return false;
    }
    span rest = *elements;
    array_take_run(array, &rest);
    return rest.count == 0 && array_is_valid(array, elements->first);
}

/* Damage gives no data too, and is then reported by walk_rows. */
stoker_bytes walk_find_ready(const route *way, const struct ArrowArray *chunk, span rows) {
    const layer *const last = &way->layers[way->last];
    const stoker_bytes none = {0};
    arrow_array arrays[STOKER_ARROW_MAX_DEPTH];
    stoker_error ignored;
    if (last->kind != LAYER_NUMBERS || last->number != way->leaf->dtype ||
        last->number == STOKER_NUMBER_BOOL ||
        chunk_open(way, chunk, arrays, &ignored) != STOKER_OK) {
        return none;
    }
    for (size_t depth = 0; depth < way->last; depth++) {
        const layer *const type = &way->layers[depth];
        if (!layer_is_contiguous(type) || type->padded || !locate_valid(&arrays[depth], &rows) ||
            !array_lists_fit(&arrays[depth], type, rows)) {
            return none;
        }
        rows = array_contents(&arrays[depth], type, rows);
    }
    const arrow_array *const array = &arrays[way->last];
    const size_t size = number_size(last->number);
    if (!locate_valid(array, &rows) || (uintptr_t)array->values % size != 0) {
        return none;
    }
    return (stoker_bytes){array->values + rows.first * size, rows.count * size};
}
