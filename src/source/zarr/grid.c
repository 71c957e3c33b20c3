#include "source/zarr/grid.h"

#include "base/status.h"
#include "base/stopwatch.h"

#include <inttypes.h>
#include <stdio.h>

enum { KEY_BYTES = STOKER_CHUNK_MAX_AXES * 21, ASKING_NS = 50 * 1000 * 1000 };

static bool count_chunks(grid *self) {
    const stoker_zarr_array *const array = self->array;
    uint64_t items = 1;
    for (size_t axis = 0; axis < self->axes; axis++) {
        const uint64_t extent = array->extents[axis];
        const uint64_t chunk = array->chunk.extents[axis];
        const uint64_t file = array->file_extents[axis];
        if (__builtin_mul_overflow(items, MAX(extent, 1), &items) || items > MOST_ITEMS ||
            file < chunk || file % chunk != 0 || file / chunk > MOST_CHUNKS_IN_FILE) {
            return false;
        }
        self->chunks[axis] = DIVIDE_UP(extent, chunk);
        self->in_file[axis] = file / chunk;
        self->chunks_in_file *= self->in_file[axis];
        self->whole_rows &= axis == 0 || extent == chunk;
        if (self->chunks_in_file > (array->sharded ? MOST_CHUNKS_IN_FILE : 1)) {
            return false;
        }
    }
    return true;
}

stoker_status grid_init(grid *self, const stoker_zarr_array *array, stoker_error *error) {
    RETURN_IF_FAILED(chunk_layout_init(&self->chunk, &array->chunk, array->hook, error));
    self->array = array;
    self->axes = array->chunk.axes;
    self->chunk_rows = array->chunk.extents[0];
    self->file_rows = array->file_extents[0];
    self->chunks_in_file = 1;
    self->whole_rows = self->chunk.dense && !self->chunk.variable;
    if (!count_chunks(self)) {
        return FAIL(error, STOKER_INVALID, "the array's grid is impossible, or past a limit");
    }
    const size_t sums = (size_t)array->index_checksums * CRC_BYTES;
    self->index_bytes = array->sharded ? self->chunks_in_file * sizeof(stoker_range) + sums : 0;
    return STOKER_OK;
}

/* Without snprintf, which would take a tenth of a small read's time. The key ends the text. */
static const char *spell_key(const grid *self, const uint64_t *position, char text[KEY_BYTES]) {
    char *start = text + KEY_BYTES;
    for (size_t axis = self->axes; axis-- > 0;) {
        *--start = (char)(axis + 1 == self->axes ? '\0' : self->array->separator);
        uint64_t rest = position[axis];
        do {
            *--start = (char)('0' + rest % 10);
            rest /= 10;
        } while (rest > 0);
    }
    return start;
}

bool grid_path(const grid *self, const uint64_t *position, char path[PATH_MAX]) {
    char text[KEY_BYTES];
    const char *const key = spell_key(self, position, text);
    if (strlen(self->array->root) + strlen(key) >= PATH_MAX) {
        return false;
    }
    stpcpy(stpcpy(path, self->array->root), key);
    return true;
}

stoker_status grid_blame(const grid *self, const uint64_t *position, uint64_t first_row,
                         uint64_t last_row, stoker_status status, stoker_error *error) {
    if (status != STOKER_BAD_SAMPLE && status != STOKER_STORAGE) {
        return status;
    }
    char text[KEY_BYTES];
    const char *const key = spell_key(self, position, text);
    const stoker_error cause = *error;
    if (first_row == last_row) {
        error_set(error, cause.code, "%s (row %" PRIu64 "): %s", key, first_row, cause.message);
    } else {
        error_set(error, cause.code, "%s (rows %" PRIu64 " to %" PRIu64 "): %s", key, first_row,
                  last_row, cause.message);
    }
    return status;
}

typedef struct asking_loop {
    stoker_zarr_hook hook;
    team_task task;
    void *context;
    uint64_t asked; /* 0 before the caller's first part */
} asking_loop;

static bool is_cancelled(asking_loop *loop) {
    const uint64_t now = monotonic_ns();
    if (loop->asked == 0) {
        loop->asked = now;
    }
    if (now - loop->asked < ASKING_NS) {
        return false;
    }
    loop->asked = now;
    return loop->hook.cancelled(loop->hook.context);
}

/* Seat 0 is the caller's. */
static stoker_status ask_and_work(void *context, size_t part, size_t seat, stoker_error *error) {
    asking_loop *const loop = context;
    if (seat == 0 && loop->hook.cancelled && is_cancelled(loop)) {
        return FAIL(error, STOKER_CANCELLED, "cancelled");
    }
    return loop->task(loop->context, part, seat, error);
}

stoker_status grid_run(const grid *self, size_t threads, size_t parts, team_task task,
                       void *context, stoker_error *error) {
    asking_loop loop = {self->array->hook, task, context, 0};
    return team_run(threads, parts, ask_and_work, &loop, error);
}
