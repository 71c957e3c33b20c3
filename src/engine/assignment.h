/* What an engine's workers share, and only read. */
#ifndef STOKER_ENGINE_ASSIGNMENT_H
#define STOKER_ENGINE_ASSIGNMENT_H

#include "engine/pool.h"
#include "source/column.h"

typedef struct assignment {
    stoker_engine_options options;
    column_reader *readers; /* one a column */
    pool **pools;           /* one a field; NULL unless it is stacked */
} assignment;

/* Checks the options. Release the assignment whether or not this fails. */
stoker_status assignment_init(assignment *work, const stoker_engine_options *options,
                              stoker_error *error);
void assignment_release(assignment *work);

/* Fails unless the item names a sample that exists. */
stoker_status assignment_check_item(const assignment *work, stoker_item item, stoker_error *error);

#endif
