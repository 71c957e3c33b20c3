#include "source/arrow/chunk.h"

/* A view is a length and then either so many bytes, or four of them, a buffer and an offset. */
enum { MOST_INLINE = 12, VIEW_TEXT = 4, VIEW_BUFFER = 8, VIEW_OFFSET = 12 };

/* With the validity; text views have their data's buffers besides. */
static int64_t least_buffers(const layer *type) {
    static const int8_t counts[] = {
        [LAYER_NUMBERS] = 2, [LAYER_NULLS] = 0,   [LAYER_STRUCT] = 1, [LAYER_DICTIONARY] = 2,
        [LAYER_FIXED] = 1,   [LAYER_OFFSETS] = 2, [LAYER_RANGES] = 3, [LAYER_TEXT_VIEWS] = 2,
    };
    return counts[type->kind] + type->text;
}

static bool open_array(const struct ArrowArray *whole, const layer *type, arrow_array *self) {
    const int64_t buffers = least_buffers(type);
    if (!whole || (uint64_t)whole->length >= MOST_ITEMS || (uint64_t)whole->offset >= MOST_ITEMS ||
        whole->n_buffers < buffers) {
        return false;
    }
    *self = (arrow_array){
        .whole = whole,
        .validity = buffers > 0 && whole->null_count != 0 ? whole->buffers[0] : NULL,
        .values = buffers > 1 ? whole->buffers[1] : NULL,
        .offset = (uint64_t)whole->offset,
        .length = (uint64_t)whole->length,
    };
    if (buffers == 0 || self->length == 0) {
        return true;
    }
    if (whole->null_count > 0 && !self->validity) {
        return false;
    }
    uint64_t contents = 0;
    if (type->kind == LAYER_FIXED) {
        return multiply_counts(self->offset + self->length, type->size, &contents);
    }
    return (self->values || buffers == 1) && (type->kind != LAYER_RANGES || whole->buffers[2]);
}

/* The interface does not say how large a buffer is, so the last offset has to. */
static arrow_array bytes_of(const arrow_array *text, const layer *type) {
    if (type->kind == LAYER_TEXT_VIEWS) {
        return (arrow_array){.length = INT32_MAX};
    }
    const uint8_t *const bytes = text->whole->buffers[least_buffers(type) - 1];
    if (!bytes || !text->values || text->length == 0) {
        return (arrow_array){0};
    }
    const span all = array_contents(text, type, (span){text->offset, text->length});
    const uint64_t end = all.first + all.count;
    return (arrow_array){.values = bytes, .length = end < MOST_ITEMS ? end : 0};
}

static const struct ArrowArray *child_of(const struct ArrowArray *parent, const layer *type) {
    if (type->kind == LAYER_DICTIONARY) {
        return parent->dictionary;
    }
    return type->child < parent->n_children ? parent->children[type->child] : NULL;
}

stoker_status chunk_open(const route *way, const struct ArrowArray *chunk, arrow_array *arrays,
                         stoker_error *error) {
    for (size_t depth = 0;; depth++) {
        const layer *const type = &way->layers[depth];
        if (!open_array(chunk, type, &arrays[depth])) {
            return FAIL_DAMAGED(way, error, "an array does not match its type");
        }
        if (depth == way->last) {
            return STOKER_OK;
        }
        if (type->text) {
            arrays[depth + 1] = bytes_of(&arrays[depth], type);
            return STOKER_OK;
        }
        chunk = child_of(chunk, type);
    }
}

span array_take_run(const arrow_array *self, span *positions) {
    const uint64_t end = positions->first + positions->count;
    const bool valid = array_is_valid(self, positions->first);
    const uint64_t alike = valid ? UINT64_MAX : 0;
    uint64_t at = self->validity ? positions->first : end;
    while (at < end && bit_at(self->validity, at) == valid) {
        const bool whole_word =
            at % 8 == 0 && end - at >= 64 && load_le64(self->validity + at / 8) == alike;
        at += whole_word ? 64 : 1;
    }
    const span run = {positions->first, at - positions->first};
    *positions = (span){at, end - at};
    return run;
}

const uint8_t *array_viewed_text(const arrow_array *self, uint64_t position) {
    const uint8_t *const view = self->values + position * TEXT_VIEW_SIZE;
    const uint64_t length = load_le32(view);
    if (length <= MOST_INLINE) {
        return view + VIEW_TEXT;
    }
    /* The data's buffers follow the validity and the views, and their sizes come last. */
    const int64_t last = self->whole->n_buffers - 1;
    const int64_t number = load_le32(view + VIEW_BUFFER);
    const uint64_t offset = load_le32(view + VIEW_OFFSET);
    const uint8_t *const sizes = self->whole->buffers[last];
    const uint8_t *const data = 2 + number < last ? self->whole->buffers[2 + number] : NULL;
    if (!data || !sizes || (int64_t)(offset + length) > (int64_t)load_le64(sizes + 8 * number)) {
        return NULL;
    }
    return data + offset;
}

bool array_lists_fit(const arrow_array *self, const layer *type, span positions) {
    if (type->kind <= LAYER_FIXED || type->varies) {
        return true;
    }
    bool fit = true;
    for (uint64_t at = positions.first; at < positions.first + positions.count; at++) {
        fit &= array_contents(self, type, (span){at, 1}).count == type->size;
    }
    return fit;
}
