/* The way from a table down to a leaf: a layer for each type on it. */
#ifndef STOKER_SOURCE_ARROW_ROUTE_H
#define STOKER_SOURCE_ARROW_ROUTE_H

#include "base/status.h"

/* No count of items reaches this, so sums of a few, and their sizes in bytes, cannot overflow. */
#define MOST_ITEMS ((uint64_t)1 << 56)

#define FAIL_IN(route, error, status, text, ...)                                                   \
    FAIL((error), (status), "column '%.100s' " text, (route)->leaf->name, __VA_ARGS__)
#define FAIL_DAMAGED(route, error, what)                                                           \
    FAIL_IN((route), (error), STOKER_BAD_SAMPLE, "is not valid Arrow data: %s", (what))
#define FAIL_OUTSIDE(route, error)                                                                 \
    FAIL_DAMAGED((route), (error), "an offset or an index points outside its array")
#define FAIL_TOO_LARGE(route, error)                                                               \
    FAIL_IN((route), (error), STOKER_NO_MEMORY, "%s", "is too large for the memory")

typedef enum layer_kind {
    LAYER_NUMBERS,
    LAYER_NULLS,
    LAYER_STRUCT,
    LAYER_DICTIONARY,
    /* The rest are lists. */
    LAYER_FIXED,
    LAYER_OFFSETS,
    LAYER_RANGES, /* a list view */
    LAYER_TEXT_VIEWS,
} layer_kind;

typedef struct layer {
    layer_kind kind;
    stoker_number number; /* of its values, indices or offsets */
    uint32_t child;
    bool text;      /* a list of bytes, which lie in its own buffers */
    bool varies;    /* a list whose length only the data tells */
    bool padded;    /* some are shorter than `size`, and are to be made up to it */
    uint64_t size;  /* of a list's axis */
    uint64_t items; /* that an element gives; in a joined result, that a null gives */
} layer;

typedef struct route {
    const stoker_leaf *leaf;
    size_t last;  /* the layer that gives the items: numbers, nulls, or a list's lengths */
    size_t fixed; /* from this layer on, the schema tells how many items an element gives */
    bool joined;
    layer layers[STOKER_ARROW_MAX_DEPTH];
} route;

static inline bool layer_is_list(const layer *self) {
    return self->kind >= LAYER_FIXED;
}

/* Whether neighbouring elements have neighbouring contents. */
static inline bool layer_is_contiguous(const layer *self) {
    return self->kind == LAYER_STRUCT || self->kind == LAYER_FIXED || self->kind == LAYER_OFFSETS;
}

/* False if the product is MOST_ITEMS or more. */
static inline bool multiply_counts(uint64_t count, uint64_t factor, uint64_t *product) {
    return !__builtin_mul_overflow(count, factor, product) && *product < MOST_ITEMS;
}

/* Lists that vary have a size of 0 until they have been surveyed. */
stoker_status route_find(route *self, const struct ArrowSchema *schema, const stoker_leaf *leaf,
                         stoker_error *error);

/* Sets each layer's `items` from the sizes. */
stoker_status route_count_items(route *self, stoker_error *error);

#endif
