#include "source/arrow/survey.h"

typedef struct surveyor {
    list_survey *found;
    const route *way;
    arrow_array arrays[STOKER_ARROW_MAX_DEPTH];
    stoker_error *error;
} surveyor;

static void note_length(struct list_lengths *self, uint64_t length) {
    self->differ |= self->seen && length != self->longest;
    self->longest = MAX(self->longest, length);
    self->seen = true;
}

static stoker_status survey_elements(surveyor *self, size_t depth, span elements);

static stoker_status survey_valid(surveyor *self, size_t depth, span run) {
    const layer *const type = &self->way->layers[depth];
    const arrow_array *const array = &self->arrays[depth];
    const uint64_t end = run.first + run.count;
    if (type->varies) {
        struct list_lengths lengths = self->found->layers[depth];
        for (uint64_t at = run.first; at < end; at++) {
            note_length(&lengths, array_contents(array, type, (span){at, 1}).count);
        }
        self->found->layers[depth] = lengths;
        if (lengths.longest > self->arrays[depth + 1].length) {
            return FAIL_OUTSIDE(self->way, self->error);
        }
    }
    const uint64_t step = layer_is_contiguous(type) ? run.count : 1;
    for (uint64_t at = run.first; at < end; at += step) {
        const span contents = array_contents(array, type, (span){at, step});
        RETURN_IF_FAILED(survey_elements(self, depth + 1, contents));
    }
    return STOKER_OK;
}

static stoker_status count_items(surveyor *self, uint64_t elements) {
    uint64_t items = 0;
    if (!multiply_counts(elements, self->way->layers[self->way->fixed].items, &items) ||
        self->found->items + items >= MOST_ITEMS) {
        return FAIL_TOO_LARGE(self->way, self->error);
    }
    self->found->items += items;
    return STOKER_OK;
}

static stoker_status survey_elements(surveyor *self, size_t depth, span elements) {
    const arrow_array *const array = &self->arrays[depth];
    if (!array_locate(array, &elements)) {
        return FAIL_OUTSIDE(self->way, self->error);
    }
    if (depth == self->way->fixed) {
        return count_items(self, elements.count);
    }
    while (elements.count > 0) {
        const span run = array_take_run(array, &elements);
        if (array_is_valid(array, run.first)) {
            RETURN_IF_FAILED(survey_valid(self, depth, run));
        } else {
            self->found->layers[depth].has_nulls = true;
        }
    }
    return STOKER_OK;
}

stoker_status survey_rows(list_survey *self, const route *way, const struct ArrowArray *chunk,
                          span rows, stoker_error *error) {
    surveyor walk = {.found = self, .way = way, .error = error};
    RETURN_IF_FAILED(chunk_open(way, chunk, walk.arrays, error));
    return survey_elements(&walk, 0, rows);
}

void survey_merge(list_survey *self, const list_survey *other) {
    for (size_t depth = 0; depth < STOKER_ARROW_MAX_DEPTH; depth++) {
        if (other->layers[depth].seen) {
            note_length(&self->layers[depth], other->layers[depth].longest);
        }
        self->layers[depth].differ |= other->layers[depth].differ;
        self->layers[depth].has_nulls |= other->layers[depth].has_nulls;
    }
}

static bool makes_axes(const list_survey *self, const route *way) {
    bool has_nulls = false;
    for (size_t depth = 0; depth < way->fixed; depth++) {
        const struct list_lengths lengths = self->layers[depth];
        has_nulls |= lengths.has_nulls;
        /* An axis of no length would leave no trace of a null. */
        if (lengths.differ || (way->layers[depth].varies && has_nulls && lengths.longest == 0)) {
            return false;
        }
    }
    return true;
}

stoker_status survey_apply(const list_survey *self, route *way, stoker_error *error) {
    const stoker_ragged ragged = way->leaf->ragged;
    way->joined =
        ragged == STOKER_RAGGED_JOIN || (ragged == STOKER_RAGGED_AUTO && !makes_axes(self, way));
    for (size_t depth = 0; depth < way->fixed && !way->joined; depth++) {
        layer *const list = &way->layers[depth];
        if (list->varies) {
            list->size = self->layers[depth].longest;
            list->padded = self->layers[depth].differ;
        }
    }
    return route_count_items(way, error);
}
