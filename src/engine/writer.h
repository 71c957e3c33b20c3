/* The last stage: converts, normalises and lays out an image, in one pass into the batch. */
#ifndef STOKER_ENGINE_WRITER_H
#define STOKER_ENGINE_WRITER_H

#include "kernel/kernels.h"
#include "transform/canvas.h"

enum { MOST_TABLED_STEPS = 6 };

/* A worker's table for the steps that it last wrote with. All zeros is a new one. */
typedef struct writer {
    lookup_table table;
    lookup_table mapped; /* the same, after one canvas's maps */
    step steps[MOST_TABLED_STEPS];
    size_t step_count;
} writer;

/* Call this before the operations that it has seen may be freed. */
void writer_forget(writer *self);

/* The first of the trailing steps that the writer takes on. */
size_t writer_first_step(const plan *drawn);

/* Writes the canvas as the plan's steps from that one on make it. */
stoker_status writer_write(writer *self, canvas made, const plan *drawn, size_t first,
                           write_target target, stoker_error *error);

typedef struct patch {
    rectangle covered;
    stoker_image pixels; /* finished; a stride of 0 says that their rows are alike */
} patch;

/* What is left to do to uint8 pixels. It lasts until the writer's next use. */
typedef struct finishing {
    const lookup_table *table;
    patch *patches;
    size_t patch_count;
} finishing;

/* Whether there are steps from that one on, and they come down to a table and patches. */
bool writer_can_defer(const plan *drawn, size_t first);

/* Makes those, for someone else to write the canvas with. */
stoker_status writer_defer(writer *self, const canvas *made, const plan *drawn, size_t first,
                           finishing *left, stoker_error *error);

#endif
