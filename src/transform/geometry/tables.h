/* The generator for warps whose coordinates are a column's term plus a row's. */
#ifndef STOKER_TRANSFORM_GEOMETRY_TABLES_H
#define STOKER_TRANSFORM_GEOMETRY_TABLES_H

#include "transform/geometry/warp.h"

/* The terms of x and of y, for the columns and rows of step->needed. */
typedef struct tables {
    generator base;
    int32_t *of_column[2];
    int32_t *of_row[2];
} tables;

/* All terms start as 0. */
stoker_status tables_start(tables *self, const step *owner, arena *memory, stoker_error *error);

/* A term may wrap around, so long as the sum does not. */
static inline int32_t table_term(double fixed) {
    return (int32_t)(uint32_t)(int64_t)fixed;
}

#endif
