/* A shuffle visits more shards than their indexes could be kept for. So each version of a store's
 * shard has its whole index checked once, and after that only the wanted entry is read. */
#include "source/zarr/lookup.h"

#include "base/status.h"
#include "source/zarr/file.h"

#include <stdlib.h>

/* The low bits of a version. The second says that its chunks have one size and lie end to end. */
enum { KNOWN = 1, REGULAR = 2 };
enum { SHOWN_PATH_BYTES = 80 };

struct chunk_lookup {
    grid array;
    uint64_t regular_size;
    _Atomic uint64_t *checked; /* each shard's version; NULL unless they are a store's */
};

typedef struct wanted_row {
    uint64_t position[STOKER_CHUNK_MAX_AXES];
    size_t chunk; /* in its file */
} wanted_row;

stoker_status chunk_lookup_create(const stoker_zarr_array *array, chunk_lookup **made,
                                  stoker_error *error) {
    chunk_lookup *const self = *made = calloc(1, sizeof *self);
    if (!self) {
        return FAIL_NO_MEMORY(error);
    }
    RETURN_IF_FAILED(grid_init(&self->array, array, error));
    if (!array->root) {
        return FAIL(error, STOKER_INVALID, "a column's array must have files");
    }
    self->regular_size = self->array.chunk.limits[array->chunk.codecs.size];
    if (array->complete && array->sharded && !array->index_first && !array->index_big_endian &&
        self->array.chunks_in_file == self->array.in_file[0]) {
        self->checked =
            calloc(array->extents[0] / self->array.file_rows + 1, sizeof *self->checked);
        return self->checked ? STOKER_OK : FAIL_NO_MEMORY(error);
    }
    return STOKER_OK;
}

void chunk_lookup_destroy(chunk_lookup *self) {
    if (self) {
        free(self->checked);
        free(self);
    }
}

static uint64_t version_of(const index_key *key) {
    const stoker_bytes bytes = {(const uint8_t *)key, sizeof *key};
    return (stoker_checksum(bytes, 0) & ~(uint64_t)REGULAR) | KNOWN;
}

/* A file that has lost its name, as it does when another is renamed over it, has no version. */
static bool has_version(const chunk_lookup *self, struct open_block *place, uint64_t version) {
    struct stat now;
    if (fstat(place->descriptor, &now) != 0 || now.st_nlink == 0) {
        return false;
    }
    const index_key key = index_key_of(&self->array, &now);
    place->size = key.size;
    place->version = version;
    return (version_of(&key) | REGULAR) == (version | REGULAR);
}

/* Damage to an index is not one sample's. Close the file after a failure too. */
static stoker_status open_checked(const chunk_lookup *self, const wanted_row *wanted,
                                  zarr_file *file, uint64_t *rows, stoker_error *error) {
    const grid *const array = &self->array;
    *rows =
        MIN(array->array->extents[0] - wanted->position[0] * array->file_rows, array->file_rows);
    stoker_status status = zarr_file_open(file, array, wanted->position, error);
    if (status == STOKER_OK) {
        status = zarr_file_check_rows(file, *rows, error);
    }
    return status == STOKER_BAD_SAMPLE ? STOKER_STORAGE : status;
}

static bool is_regular(const chunk_lookup *self, const shard_index *index, uint64_t chunks) {
    for (uint64_t chunk = 0; chunk < chunks; chunk++) {
        const stoker_range range = index->ranges[chunk];
        if (range.size != self->regular_size || range.offset != chunk * range.size) {
            return false;
        }
    }
    return true;
}

static stoker_status check_shard(const chunk_lookup *self, const wanted_row *wanted,
                                 struct open_block *place, stoker_error *error) {
    zarr_file file;
    uint64_t rows = 0;
    const stoker_status status = open_checked(self, wanted, &file, &rows, error);
    if (status == STOKER_OK) {
        const bool regular = is_regular(self, file.index, DIVIDE_UP(rows, self->array.chunk_rows));
        *place =
            (struct open_block){.name = &self->checked[wanted->position[0]],
                                .descriptor = file.descriptor,
                                .version = version_of(&file.index->key) | (regular ? REGULAR : 0U),
                                .size = file.size};
        file.is_open = false;
        if (index_key_is_settled(&file.index->key)) {
            atomic_store(&self->checked[wanted->position[0]], place->version);
        }
    }
    zarr_file_close(&file);
    return status;
}

/* False, with the place left empty, unless the file is as it was when some worker checked it. */
static bool reopen(const chunk_lookup *self, const wanted_row *wanted, struct open_block *place) {
    _Atomic uint64_t *const checked = &self->checked[wanted->position[0]];
    const uint64_t version = atomic_load(checked);
    char path[PATH_MAX];
    if (!version || !grid_path(&self->array, wanted->position, path)) {
        return false;
    }
    place->descriptor = open_for_reading(path);
    place->name = place->descriptor < 0 ? NULL : checked;
    if (place->name && !has_version(self, place, version)) {
        open_block_close(place);
    }
    return place->name != NULL;
}

static stoker_status open_shard(const chunk_lookup *self, const wanted_row *wanted,
                                open_blocks *open, struct open_block **opened,
                                stoker_error *error) {
    const void *const name = &self->checked[wanted->position[0]];
    const size_t number = (uintptr_t)name / sizeof *self->checked;
    struct open_block *const place = *opened = &open->places[number % MAX(open->limit, 1)];
    if (place->name != name ||
        (place->round != open->round && !has_version(self, place, place->version))) {
        open_block_close(place);
        if (!reopen(self, wanted, place)) {
            RETURN_IF_FAILED(check_shard(self, wanted, place, error));
        }
    }
    place->round = open->round;
    return STOKER_OK;
}

static stoker_status read_entry(const chunk_lookup *self, const struct open_block *place,
                                size_t chunk, arena *memory, stoker_range *range,
                                stoker_error *error) {
    const uint64_t index_start = place->size - self->array.index_bytes;
    stoker_bytes entry;
    RETURN_IF_FAILED(read_range(place->descriptor, index_start + chunk * sizeof *range,
                                sizeof *range, memory, &entry, error));
    memcpy(range, entry.data, sizeof *range);
    if (range->size == 0 || range->size > index_start ||
        range->offset > index_start - range->size) {
        return FAIL(error, STOKER_BAD_SAMPLE, "a chunk is missing");
    }
    return chunk_check_size(&self->array.chunk, range->size, error);
}

static stoker_status read_from_store(const chunk_lookup *self, const wanted_row *wanted,
                                     open_blocks *open, arena *memory, stoker_bytes *stored,
                                     stoker_error *error) {
    struct open_block *place = NULL;
    RETURN_IF_FAILED(open_shard(self, wanted, open, &place, error));
    stoker_range range = {wanted->chunk * self->regular_size, self->regular_size};
    if (!(place->version & REGULAR)) {
        RETURN_IF_FAILED(read_entry(self, place, wanted->chunk, memory, &range, error));
    }
    return read_range(place->descriptor, range.offset, range.size, memory, stored, error);
}

/* Other programs' files may be missing, or be changed in place, so none is kept open. */
static stoker_status read_from_other(const chunk_lookup *self, const wanted_row *wanted,
                                     arena *memory, stoker_bytes *stored, stoker_error *error) {
    zarr_file file;
    uint64_t rows = 0;
    stoker_range range = {0, 0};
    stoker_status status = open_checked(self, wanted, &file, &rows, error);
    if (status == STOKER_OK) {
        status = zarr_file_locate(&file, &self->array, wanted->chunk, &range, error);
    }
    if (status == STOKER_OK && range.size > 0) {
        status = read_range(file.descriptor, range.offset, range.size, memory, stored, error);
    }
    zarr_file_close(&file);
    return status;
}

static void name_file(const chunk_lookup *self, const wanted_row *wanted, stoker_error *error) {
    const stoker_error cause = *error;
    char path[PATH_MAX];
    if (grid_path(&self->array, wanted->position, path)) {
        const size_t cut = strlen(path) - MIN(strlen(path), (size_t)SHOWN_PATH_BYTES);
        error_set(error, cause.code, "%s%s: %s", cut ? "..." : "", path + cut, cause.message);
    }
}

stoker_status chunk_lookup_read(const chunk_lookup *self, uint64_t row, open_blocks *open,
                                arena *memory, stoker_bytes *stored, stoker_error *error) {
    const grid *const array = &self->array;
    const size_t across = array->chunks_in_file / array->in_file[0];
    const wanted_row wanted = {{row / array->file_rows},
                               row % array->file_rows / array->chunk_rows * across};
    *stored = (stoker_bytes){NULL, 0};
    const stoker_status status = self->checked
                                     ? read_from_store(self, &wanted, open, memory, stored, error)
                                     : read_from_other(self, &wanted, memory, stored, error);
    if (status != STOKER_OK) {
        name_file(self, &wanted, error);
    }
    return status;
}
