#include "source/zarr/cursor.h"

bool cursor_move(cursor *self, const grid *array, uint64_t row, size_t column) {
    bool moved = !self->has_file || self->position[0] != row / array->file_rows;
    self->position[0] = row / array->file_rows;
    self->chunks_across = 1;
    for (size_t axis = array->axes - 1; axis > 0; axis--) {
        const uint64_t files = DIVIDE_UP(array->chunks[axis], array->in_file[axis]);
        moved |= self->position[axis] != column % files;
        self->position[axis] = column % files;
        column /= files;
        const uint64_t before = self->position[axis] * array->in_file[axis];
        self->inside[axis] = MIN(array->in_file[axis], array->chunks[axis] - before);
        self->chunks_across *= self->inside[axis];
    }
    self->has_file = true;
    return moved;
}
