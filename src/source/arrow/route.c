#include "source/arrow/route.h"

#include "base/numbers.h"

#include <stdlib.h>

/* By how they begin. What follows is a unit, a time zone or a size. */
static const struct {
    const char *start;
    layer_kind kind;
    stoker_number number;
    bool text;
} formats[] = {
    {"b", LAYER_NUMBERS, STOKER_NUMBER_BOOL, false},
    {"c", LAYER_NUMBERS, STOKER_NUMBER_INT8, false},
    {"C", LAYER_NUMBERS, STOKER_NUMBER_UINT8, false},
    {"s", LAYER_NUMBERS, STOKER_NUMBER_INT16, false},
    {"S", LAYER_NUMBERS, STOKER_NUMBER_UINT16, false},
    {"i", LAYER_NUMBERS, STOKER_NUMBER_INT32, false},
    {"I", LAYER_NUMBERS, STOKER_NUMBER_UINT32, false},
    {"l", LAYER_NUMBERS, STOKER_NUMBER_INT64, false},
    {"L", LAYER_NUMBERS, STOKER_NUMBER_UINT64, false},
    {"e", LAYER_NUMBERS, STOKER_NUMBER_FLOAT16, false},
    {"f", LAYER_NUMBERS, STOKER_NUMBER_FLOAT32, false},
    {"g", LAYER_NUMBERS, STOKER_NUMBER_FLOAT64, false},
    {"+s", LAYER_STRUCT, STOKER_NUMBER_BOOL, false},
    {"+w:", LAYER_FIXED, STOKER_NUMBER_BOOL, false},
    {"+l", LAYER_OFFSETS, STOKER_NUMBER_INT32, false},
    {"+L", LAYER_OFFSETS, STOKER_NUMBER_INT64, false},
    {"+m", LAYER_OFFSETS, STOKER_NUMBER_INT32, false},
    {"+vl", LAYER_RANGES, STOKER_NUMBER_INT32, false},
    {"+vL", LAYER_RANGES, STOKER_NUMBER_INT64, false},
    {"u", LAYER_OFFSETS, STOKER_NUMBER_INT32, true},
    {"z", LAYER_OFFSETS, STOKER_NUMBER_INT32, true},
    {"U", LAYER_OFFSETS, STOKER_NUMBER_INT64, true},
    {"Z", LAYER_OFFSETS, STOKER_NUMBER_INT64, true},
    {"vu", LAYER_TEXT_VIEWS, STOKER_NUMBER_INT32, true},
    {"vz", LAYER_TEXT_VIEWS, STOKER_NUMBER_INT32, true},
    {"w:", LAYER_FIXED, STOKER_NUMBER_BOOL, true},
    {"tdD", LAYER_NUMBERS, STOKER_NUMBER_INT32, false},
    {"tts", LAYER_NUMBERS, STOKER_NUMBER_INT32, false},
    {"ttm", LAYER_NUMBERS, STOKER_NUMBER_INT32, false},
    {"tt", LAYER_NUMBERS, STOKER_NUMBER_INT64, false},
    {"tdm", LAYER_NUMBERS, STOKER_NUMBER_INT64, false},
    {"ts", LAYER_NUMBERS, STOKER_NUMBER_INT64, false},
    {"tD", LAYER_NUMBERS, STOKER_NUMBER_INT64, false},
    {"n", LAYER_NULLS, STOKER_NUMBER_BOOL, false},
};

static bool read_size(const char *digits, uint64_t *size) {
    char *end = NULL;
    *size = strtoull(digits, &end, 10);
    return end != digits && *end == '\0' && *size <= INT32_MAX;
}

static bool read_format(const char *format, layer *self) {
    for (size_t row = 0; row < COUNT_OF(formats); row++) {
        const char *const start = formats[row].start;
        if (format[0] == start[0] && strncmp(format, start, strlen(start)) == 0) {
            *self = (layer){.kind = formats[row].kind,
                            .number = formats[row].number,
                            .text = formats[row].text};
            return self->kind != LAYER_FIXED || read_size(format + strlen(start), &self->size);
        }
    }
    return false;
}

static stoker_status read_layer(route *self, const struct ArrowSchema *schema,
                                stoker_error *error) {
    if (!schema->format) {
        return FAIL_DAMAGED(self, error, "a type is missing from its schema");
    }
    layer *const added = &self->layers[self->last];
    if (!read_format(schema->format, added)) {
        return FAIL_IN(self, error, STOKER_UNSUPPORTED, "has the unsupported Arrow format '%.40s'",
                       schema->format);
    }
    if (schema->dictionary) {
        if (added->kind != LAYER_NUMBERS || added->number < STOKER_NUMBER_INT8 ||
            added->number > STOKER_NUMBER_UINT64) {
            return FAIL_DAMAGED(self, error, "a dictionary's indices are not integers");
        }
        added->kind = LAYER_DICTIONARY;
    }
    return STOKER_OK;
}

/* NULL if there is no such child. */
static const struct ArrowSchema *child_of(const struct ArrowSchema *schema, const layer *parent) {
    static const struct ArrowSchema bytes = {.format = "C"};
    if (parent->text) {
        return &bytes;
    }
    const bool nests = parent->kind == LAYER_STRUCT || layer_is_list(parent);
    return nests && parent->child < schema->n_children ? schema->children[parent->child] : NULL;
}

static stoker_status follow_path(route *self, const struct ArrowSchema *schema,
                                 stoker_error *error) {
    for (size_t followed = 0; self->last < STOKER_ARROW_MAX_DEPTH; self->last++) {
        RETURN_IF_FAILED(read_layer(self, schema, error));
        layer *const current = &self->layers[self->last];
        const bool ended = followed == self->leaf->depth;
        if (schema->dictionary) {
            schema = schema->dictionary;
            continue;
        }
        if (ended && current->kind != LAYER_STRUCT) {
            return STOKER_OK;
        }
        current->child = ended ? 0 : self->leaf->path[followed++];
        schema = ended ? NULL : child_of(schema, current);
        if (!schema) {
            return FAIL_IN(self, error, STOKER_INVALID, "%s",
                           "has no numbers or lists at its path");
        }
    }
    return FAIL_IN(self, error, STOKER_UNSUPPORTED, "is nested more than %d types deep",
                   STOKER_ARROW_MAX_DEPTH);
}

stoker_status route_find(route *self, const struct ArrowSchema *schema, const stoker_leaf *leaf,
                         stoker_error *error) {
    *self = (route){.leaf = leaf};
    if (leaf->dtype >= STOKER_NUMBER_COUNT || leaf->ragged > STOKER_RAGGED_PAD) {
        return FAIL_IN(self, error, STOKER_INVALID, "%s", "has an unknown `dtype` or `ragged`");
    }
    RETURN_IF_FAILED(follow_path(self, schema, error));
    bool sized = leaf->sized;
    for (size_t depth = self->last; depth-- > 0;) {
        layer *const list = &self->layers[depth];
        if (!layer_is_list(list)) {
            continue;
        }
        if (sized && list->kind == LAYER_FIXED && list->size != leaf->size) {
            return FAIL_DAMAGED(self, error, "its tensors' size does not match their shape");
        }
        list->size = sized ? leaf->size : list->size;
        list->varies = !sized && list->kind != LAYER_FIXED;
        self->fixed = MAX(self->fixed, list->varies ? depth + 1 : 0);
        sized = false;
    }
    return route_count_items(self, error);
}

stoker_status route_count_items(route *self, stoker_error *error) {
    self->layers[self->last].items = 1;
    for (size_t depth = self->last; depth-- > 0;) {
        layer *const outer = &self->layers[depth];
        if (!multiply_counts(outer[1].items, layer_is_list(outer) ? outer->size : 1,
                             &outer->items)) {
            return FAIL_TOO_LARGE(self, error);
        }
    }
    return STOKER_OK;
}
