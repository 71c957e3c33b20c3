/* The separable filter: one symmetric profile of weights across, and another down. */
#ifndef STOKER_TRANSFORM_FILTER_SEPARABLE_H
#define STOKER_TRANSFORM_FILTER_SEPARABLE_H

#include "transform/filter/lines.h"

/* By distance from the middle, whose weight is halved: it is added to itself. */
typedef struct profile {
    int32_t radius;
    float weights[MOST_RADIUS + 1];
    int16_t fractions[MOST_RADIUS + 1]; /* the same, for fine items */
} profile;

/* Outer weights that the dtype would not show are left out. An infinite sigma gives a box. */
void profile_gaussian(profile *self, double sigma, int32_t radius, stoker_dtype dtype);

/* The same, where a sigma of 0 stands for OpenCV's choice for the radius. */
void profile_opencv(profile *self, double sigma, int32_t radius, stoker_dtype dtype);

/* The form of the lines to filter with profiles up to this radius. */
line_form separable_form(stoker_dtype dtype, int32_t radius);

/* The filter at work on lines of fine items or of floats. */
typedef struct separable {
    const profile *across;
    const profile *down;
    const line_reader *reader; /* for its form, channels and kernels */
    size_t items;              /* in a filtered line */
    line_ring filtered_across;
} separable;

bool separable_init(separable *self, const profile *across, const profile *down,
                    const line_reader *reader, size_t items, arena *memory);

/* Takes the next line, with its margins. */
void separable_push(separable *self, const void *line);

/* Makes the line in the middle of the last 2 * down->radius + 1 that were pushed. */
void separable_pull(const separable *self, void *line);

/* Edges are mirrored without being repeated. */
stoker_status plan_separable(plan *drawn, const profile *across, const profile *down,
                             stoker_error *error);

#endif
