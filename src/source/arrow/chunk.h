/* One chunk's arrays along a route. Their buffers may be unaligned.
 *
 * Counts are unsigned, so that a negative offset or length fails the same check as a large one. */
#ifndef STOKER_SOURCE_ARROW_CHUNK_H
#define STOKER_SOURCE_ARROW_CHUNK_H

#include "base/numbers.h"
#include "source/arrow/route.h"

enum { TEXT_VIEW_SIZE = 16 };

typedef struct span {
    uint64_t first;
    uint64_t count;
} span;

/* A position in its buffers is an element's number plus the offset. */
typedef struct arrow_array {
    const struct ArrowArray *whole; /* NULL for the bytes of text */
    const uint8_t *validity;        /* NULL if it has no nulls */
    const uint8_t *values;          /* or its indices, offsets or views */
    uint64_t offset;
    uint64_t length;
} arrow_array;

/* Fills in an array for each layer. */
stoker_status chunk_open(const route *way, const struct ArrowArray *chunk, arrow_array *arrays,
                         stoker_error *error);

/* Turns elements into positions. False if the array does not have them. */
static inline bool array_locate(const arrow_array *self, span *elements) {
    const bool inside =
        elements->first <= self->length && elements->count <= self->length - elements->first;
    elements->first += self->offset;
    return inside;
}

static inline bool bit_at(const uint8_t *bits, uint64_t position) {
    return bits[position / 8] >> position % 8 & 1;
}

static inline bool array_is_valid(const arrow_array *self, uint64_t position) {
    return !self->validity || bit_at(self->validity, position);
}

/* Removes the first positions, as far as they are all valid or all null, and gives them. */
span array_take_run(const arrow_array *self, span *positions);

/* NULL if the view points outside the array's buffers. */
const uint8_t *array_viewed_text(const arrow_array *self, uint64_t position);

ALWAYS_INLINE uint64_t integer_at(const uint8_t *items, stoker_number type, uint64_t position) {
    switch (type) {
    case STOKER_NUMBER_INT8:
        return (uint64_t)(int8_t)items[position];
    case STOKER_NUMBER_UINT8:
        return items[position];
    case STOKER_NUMBER_INT16:
        return (uint64_t)(int16_t)(items[2 * position] | items[2 * position + 1] << 8);
    case STOKER_NUMBER_UINT16:
        return (uint16_t)(items[2 * position] | items[2 * position + 1] << 8);
    case STOKER_NUMBER_INT32:
        return (uint64_t)(int32_t)load_le32(items + 4 * position);
    case STOKER_NUMBER_UINT32:
        return load_le32(items + 4 * position);
    default:
        return load_le64(items + 8 * position);
    }
}

/* The next layer's elements that valid positions hold. Several need a contiguous layer. */
ALWAYS_INLINE span array_contents(const arrow_array *self, const layer *type, span positions) {
    const uint64_t at = positions.first;
    switch (type->kind) {
    case LAYER_DICTIONARY:
        return (span){integer_at(self->values, type->number, at), 1};
    case LAYER_FIXED:
        return (span){at * type->size, positions.count * type->size};
    case LAYER_OFFSETS: {
        const uint64_t first = integer_at(self->values, type->number, at);
        return (span){first, integer_at(self->values, type->number, at + positions.count) - first};
    }
    case LAYER_RANGES:
        return (span){integer_at(self->values, type->number, at),
                      integer_at(self->whole->buffers[2], type->number, at)};
    case LAYER_TEXT_VIEWS:
        return (span){0, load_le32(self->values + at * TEXT_VIEW_SIZE)};
    default:
        return positions;
    }
}

/* Whether the lists at valid positions all have their layer's size. */
bool array_lists_fit(const arrow_array *self, const layer *type, span positions);

#endif
