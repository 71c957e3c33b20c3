/* A reader's place in an array's grid of files, and the chunks of that file. */
#ifndef STOKER_SOURCE_ZARR_CURSOR_H
#define STOKER_SOURCE_ZARR_CURSOR_H

#include "source/zarr/grid.h"

/* All zeros is at no file. */
typedef struct cursor {
    bool has_file;
    uint64_t position[STOKER_CHUNK_MAX_AXES];
    uint64_t inside[STOKER_CHUNK_MAX_AXES]; /* the file's chunks that reach into the array */
    size_t chunks_across;                   /* their product, without the first axis */
} cursor;

/* `column` numbers the files across the rows. True if that is another file than the last. */
bool cursor_move(cursor *self, const grid *array, uint64_t row, size_t column);

typedef struct chunk_place {
    size_t in_file;
    uint64_t in_array;
    size_t offset; /* of its corner in one of the caller's rows */
} chunk_place;

/* One of the file's chunks across a row. Also cuts the piece down to what the chunk has of a row.
 */
static inline chunk_place cursor_find(const cursor *self, const grid *array, uint64_t row,
                                      size_t across, box *piece) {
    const uint64_t down = row / array->chunk_rows;
    chunk_place place = {0};
    size_t rest = across;
    size_t file_step = 1;
    uint64_t array_step = 1;
    for (size_t axis = array->axes - 1; axis > 0; axis--) {
        const uint64_t inner = rest ? rest % self->inside[axis] : 0;
        const uint64_t number = self->position[axis] * array->in_file[axis] + inner;
        const uint64_t extent = array->array->chunk.extents[axis];
        piece->extents[axis] = MIN(extent, array->array->extents[axis] - number * extent);
        place.in_file += inner * file_step;
        place.in_array += number * array_step;
        place.offset += number * extent * piece->steps[axis];
        rest = rest ? rest / self->inside[axis] : 0;
        file_step *= array->in_file[axis];
        array_step *= array->chunks[axis];
    }
    place.in_file += (down - self->position[0] * array->in_file[0]) * file_step;
    place.in_array += down * array_step;
    return place;
}

#endif
