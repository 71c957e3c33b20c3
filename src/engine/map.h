/* Shows a run of samples to the hook, which says what their fields are to be made of. */
#ifndef STOKER_ENGINE_MAP_H
#define STOKER_ENGINE_MAP_H

#include "base/workspace.h"
#include "engine/assignment.h"
#include "engine/batch.h"

typedef struct map_job {
    const assignment *work;
    stoker_batch *batch;
    workspace *space;
    open_blocks *blocks;
    arena *memory; /* the results lie in it */
} map_job;

typedef struct map_results {
    size_t first;
    size_t end;
    stoker_map_value *values; /* values[(slot - first) * field_count + field] */
} map_results;

/* Maps slots from `first` on: at least one, and fewer than up to `end` if their values are large.
 * Those that fail get their outcome. */
map_results map_run(const map_job *job, size_t first, size_t end);

/* An input's cache of decoded images, or NULL unless this field was the first to ask. */
image_cache *map_cache(assigned_column *input, const stoker_field *field);

#endif
