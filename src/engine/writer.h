/* The last stage: converts, normalises and lays out an image, in one pass into the batch. */
#ifndef STOKER_ENGINE_WRITER_H
#define STOKER_ENGINE_WRITER_H

#include "kernel/kernels.h"
#include "transform/plan.h"

enum { MOST_TABLED_STEPS = 6 };

/* A worker's table for the steps that it last wrote with. All zeros is a new one. */
typedef struct writer {
    lookup_table table;
    step steps[MOST_TABLED_STEPS];
    size_t step_count;
} writer;

/* Call this before the operations that it has seen may be freed. */
void writer_forget(writer *self);

/* Writes the image as `steps` make it; each of them treats every level by itself. */
stoker_status writer_write(writer *self, stoker_image image, const step *steps, size_t count,
                           write_target target, arena *memory, stoker_error *error);

#endif
