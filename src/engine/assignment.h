/* What an engine's workers share, without a lock. */
#ifndef STOKER_ENGINE_ASSIGNMENT_H
#define STOKER_ENGINE_ASSIGNMENT_H

#include "base/pool.h"
#include "codec/jpeg/store.h"
#include "engine/image_cache.h"
#include "source/column.h"

typedef struct assigned_column {
    column_reader reader;
    entry_store *entry_points; /* may be NULL */
    image_cache *decoded;      /* may be NULL */

    /* For an input of the map. Fields decode in different ways, so only one gets its cache. */
    atomic_bool read_ahead;
    _Atomic(const stoker_field *) cached_for;
} assigned_column;

typedef struct assignment {
    stoker_engine_options options;
    assigned_column *columns;
    cache_budget budget;
    pool **pools; /* one a field; NULL unless it is stacked or packed */
} assignment;

static inline bool column_is_mapped(const assigned_column *column) {
    return column->reader.column->kind == STOKER_COLUMN_MAPPED;
}

static inline bool field_has_leader(const stoker_field *field) {
    return field->kind >= STOKER_FIELD_VIEW;
}

/* An image is the first of its own views. */
static inline bool field_is_view_of(const stoker_field *fields, size_t field, size_t image) {
    return field == image ||
           (fields[field].kind == STOKER_FIELD_VIEW && fields[field].leader == image);
}

/* Whether its column holds pixels, or files of them. */
static inline bool field_is_decoded(const stoker_field *field) {
    return field->kind == STOKER_FIELD_IMAGE ||
           (field->kind >= STOKER_FIELD_PAIRED && field->kind <= STOKER_FIELD_MASKS &&
            !field->target.parsed);
}

/* Checks the options. Release the assignment whether or not this fails. */
stoker_status assignment_init(assignment *work, const stoker_engine_options *options,
                              stoker_error *error);
void assignment_release(assignment *work);

/* Fails unless the item names a sample that exists. */
stoker_status assignment_check_item(const assignment *work, stoker_item item, stoker_error *error);

#endif
