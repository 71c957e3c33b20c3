#include "source/zarr/file.h"

#include "base/status.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

static stoker_status parse_index(zarr_file *self, const grid *array, const index_key *key,
                                 stoker_bytes bytes, stoker_error *error) {
    self->index = shard_index_create(key);
    if (!self->index) {
        return FAIL_NO_MEMORY(error);
    }
    return index_parse(array, self->size, bytes, self->index->ranges, &self->index->mark, error);
}

static stoker_status read_index(zarr_file *self, const grid *array, const index_key *key,
                                stoker_error *error) {
    stoker_range place;
    RETURN_IF_FAILED(index_place(array, self->size, &place, error));
    stoker_buffer *const buffer = stoker_buffer_lend(place.size);
    if (!buffer) {
        return FAIL_NO_MEMORY(error);
    }
    const bool settled = index_key_is_settled(key);
    uint8_t *const bytes = stoker_buffer_data(buffer);
    stoker_status status = read_into(self->descriptor, place.offset, bytes, place.size, error);
    if (status == STOKER_OK) {
        status = parse_index(self, array, key, (stoker_bytes){bytes, place.size}, error);
    }
    if (status == STOKER_OK && settled) {
        shard_index_keep(self->index);
    }
    stoker_buffer_release(buffer);
    return status;
}

static stoker_status open_path(zarr_file *self, const grid *array, const uint64_t *position,
                               stoker_error *error) {
    char path[PATH_MAX];
    if (!grid_path(array, position, path)) {
        errno = ENAMETOOLONG;
        return fail_with_errno(error, "open");
    }
    self->descriptor = open_for_reading(path);
    self->exists = self->is_open = self->descriptor >= 0;
    const bool is_fill = !self->exists && errno == ENOENT && !array->array->complete;
    return self->exists || is_fill ? STOKER_OK : fail_with_errno(error, "open");
}

stoker_status zarr_file_open(zarr_file *self, const grid *array, const uint64_t *position,
                             stoker_error *error) {
    *self = (zarr_file){.rows = array->file_rows};
    if (!array->array->root) {
        return FAIL(error, STOKER_INVALID, "the array has no files, and its data was not given");
    }
    RETURN_IF_FAILED(open_path(self, array, position, error));
    if (!self->exists) {
        return STOKER_OK;
    }
    struct stat now;
    RETURN_IF_FAILED(examine_file(self->descriptor, &now, error));
    self->size = (uint64_t)now.st_size;
    if (!array->array->sharded) {
        return STOKER_OK;
    }
    const index_key key = index_key_of(array, &now);
    self->index = shard_index_find(&key);
    if (!self->index) {
        RETURN_IF_FAILED(read_index(self, array, &key, error));
    }
    return index_check_mark(array, &self->index->mark, position[0], &self->rows, error);
}

stoker_status zarr_file_adopt(zarr_file *self, const grid *array, uint64_t position,
                              stoker_bytes bytes, stoker_error *error) {
    *self = (zarr_file){.exists = true, .size = bytes.size};
    stoker_range place;
    RETURN_IF_FAILED(index_place(array, self->size, &place, error));
    const index_key key = {.chunks = array->chunks_in_file};
    const stoker_bytes index = {bytes.data + place.offset, place.size};
    RETURN_IF_FAILED(parse_index(self, array, &key, index, error));
    return index_check_mark(array, &self->index->mark, position, &self->rows, error);
}

void zarr_file_close(zarr_file *self) {
    if (self->is_open) {
        close(self->descriptor);
    }
    shard_index_release(self->index);
    *self = (zarr_file){0};
}

stoker_status zarr_file_check_rows(const zarr_file *self, uint64_t rows, stoker_error *error) {
    if (rows > self->rows) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "the shard is out of date: it holds only %" PRIu64 " rows", self->rows);
    }
    return STOKER_OK;
}

stoker_status zarr_allow_missing(const grid *array, stoker_error *error) {
    return array->array->complete ? FAIL(error, STOKER_BAD_SAMPLE, "a chunk is missing")
                                  : STOKER_OK;
}

stoker_status zarr_file_locate(const zarr_file *self, const grid *array, size_t chunk,
                               stoker_range *range, stoker_error *error) {
    *range = self->index ? self->index->ranges[chunk] : (stoker_range){0, self->size};
    if (!self->exists || (self->index && range->size == 0)) {
        return zarr_allow_missing(array, error);
    }
    if (range->size == 0) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the file is empty");
    }
    return chunk_check_size(&array->chunk, range->size, error);
}
