/* The first pass, for a route with lists that vary: how long they are. */
#ifndef STOKER_SOURCE_ARROW_SURVEY_H
#define STOKER_SOURCE_ARROW_SURVEY_H

#include "source/arrow/chunk.h"

/* All zeros is a survey of no rows. */
typedef struct list_survey {
    uint64_t items; /* if they are joined */
    struct list_lengths {
        uint64_t longest;
        bool seen;
        bool differ;
        bool has_nulls;
    } layers[STOKER_ARROW_MAX_DEPTH];
} list_survey;

stoker_status survey_rows(list_survey *self, const route *way, const struct ArrowArray *chunk,
                          span rows, stoker_error *error);

/* Takes in another's lengths. */
void survey_merge(list_survey *self, const list_survey *other);

/* Settles the route's sizes, and whether it is joined. */
stoker_status survey_apply(const list_survey *self, route *way, stoker_error *error);

#endif
