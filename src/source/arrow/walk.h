/* The second pass: a leaf's items, in the order of its result. */
#ifndef STOKER_SOURCE_ARROW_WALK_H
#define STOKER_SOURCE_ARROW_WALK_H

#include "source/arrow/sink.h"

/* Puts the items of some rows into the sink. */
stoker_status walk_rows(item_sink *sink, const struct ArrowArray *chunk, span rows);

/* Where the items of some rows already lie as the result would have them, or else no data. */
stoker_bytes walk_find_ready(const route *way, const struct ArrowArray *chunk, span rows);

#endif
