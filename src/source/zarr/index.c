#include "source/zarr/index.h"

#include "base/status.h"

#include <inttypes.h>
#include <stdlib.h>

stoker_status index_place(const grid *array, uint64_t file_size, stoker_range *place,
                          stoker_error *error) {
    if (file_size < array->index_bytes) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "the shard was truncated: it has %" PRIu64 " bytes, and its index needs %zu",
                    file_size, array->index_bytes);
    }
    const bool first = array->array->index_first;
    const uint64_t size = MIN(array->index_bytes + (first ? 0 : sizeof(shard_mark)), file_size);
    *place = (stoker_range){first ? 0 : file_size - size, size};
    return STOKER_OK;
}

static int compare_offsets(const void *left, const void *right) {
    const uint64_t one = ((const stoker_range *)left)->offset;
    const uint64_t other = ((const stoker_range *)right)->offset;
    return (one > other) - (one < other);
}

/* A writer may store equal chunks once. */
static stoker_status check_overlaps(const stoker_range *ranges, size_t count, stoker_error *error) {
    stoker_range *const sorted = malloc(count * sizeof *sorted);
    if (!sorted) {
        return FAIL_NO_MEMORY(error);
    }
    qsort(memcpy(sorted, ranges, count * sizeof *sorted), count, sizeof *sorted, compare_offsets);
    stoker_range last = {0, 0};
    bool apart = true;
    for (size_t index = 0; index < count; index++) {
        const stoker_range next = sorted[index];
        if (next.size > 0) {
            apart &= next.offset >= last.offset + last.size ||
                     (next.offset == last.offset && next.size == last.size);
            last = next;
        }
    }
    free(sorted);
    return apart ? STOKER_OK
                 : FAIL(error, STOKER_BAD_SAMPLE, "the shard's index has chunks that overlap");
}

/* Also gives where the last chunk ends. */
static stoker_status list_ranges(const grid *array, uint64_t file_size, const uint8_t *entries,
                                 stoker_range *ranges, uint64_t *end, stoker_error *error) {
    const bool first = array->array->index_first;
    const uint64_t low = first ? array->index_bytes : 0;
    const uint64_t high = first ? file_size : file_size - array->index_bytes;
    bool ascending = true;
    *end = 0;
    for (size_t index = 0; index < array->chunks_in_file; index++) {
        stoker_range range;
        memcpy(&range, entries + index * sizeof range, sizeof range);
        if (array->array->index_big_endian) {
            range = (stoker_range){__builtin_bswap64(range.offset), __builtin_bswap64(range.size)};
        }
        if (range.offset == UINT64_MAX && range.size == UINT64_MAX) {
            ranges[index] = (stoker_range){0, 0};
            continue;
        }
        if (range.offset < low || range.offset > high || range.size > high - range.offset ||
            range.size == 0) {
            return FAIL(error, STOKER_BAD_SAMPLE,
                        "the shard's index puts a chunk of %" PRIu64 " bytes at %" PRIu64
                        ", where there is none; the file has %" PRIu64,
                        range.size, range.offset, file_size);
        }
        ranges[index] = range;
        ascending &= range.offset >= *end;
        *end = MAX(*end, range.offset + range.size);
    }
    return ascending ? STOKER_OK : check_overlaps(ranges, array->chunks_in_file, error);
}

stoker_status index_parse(const grid *array, uint64_t file_size, stoker_bytes bytes,
                          stoker_range *ranges, shard_mark *mark, stoker_error *error) {
    const uint8_t *const entries = bytes.data + bytes.size - array->index_bytes;
    for (size_t summed = array->chunks_in_file * sizeof *ranges; summed < array->index_bytes;
         summed += CRC_BYTES) {
        if (stoker_crc32c((stoker_bytes){entries, summed}) != load_le32(entries + summed)) {
            return FAIL(error, STOKER_BAD_SAMPLE,
                        "the shard is damaged or truncated: its index's checksum is wrong");
        }
    }
    uint64_t end = 0;
    RETURN_IF_FAILED(list_ranges(array, file_size, entries, ranges, &end, error));
    *mark = (shard_mark){0};
    if (bytes.size == array->index_bytes + sizeof *mark && end <= file_size - bytes.size) {
        memcpy(mark, bytes.data, sizeof *mark);
    }
    return STOKER_OK;
}

stoker_zarr_stamp index_stamp(const grid *array, uint64_t end) {
    const stoker_bytes stamps = array->array->stamps;
    stoker_zarr_stamp found = {UINT64_MAX, 0};
    for (size_t low = 0, high = stamps.size / sizeof found; low < high;) {
        const size_t middle = low + (high - low) / 2;
        stoker_zarr_stamp stamp;
        memcpy(&stamp, stamps.data + middle * sizeof stamp, sizeof stamp);
        if (stamp.end < end) {
            low = middle + 1;
        } else {
            high = middle;
            found = stamp;
        }
    }
    return found;
}

stoker_status index_check_mark(const grid *array, const shard_mark *mark, uint64_t position,
                               uint64_t *rows, stoker_error *error) {
    *rows = array->file_rows;
    if (array->array->mark == 0 || mark->magic != SHARD_MAGIC) {
        return STOKER_OK;
    }
    if (mark->array != array->array->mark) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the shard is marked as another field's or store's");
    }
    if (mark->position != position) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "the shard is misplaced: it is marked as number %" PRIu64, mark->position);
    }
    *rows = MIN(mark->rows, *rows);
    const stoker_zarr_stamp stamp = index_stamp(array, position * array->file_rows + *rows);
    if (stamp.end != UINT64_MAX && stamp.value != mark->stamp) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "the shard is out of date, or from another copy of the store");
    }
    return STOKER_OK;
}

static stoker_status parse_given(const grid *array, stoker_zarr_index *index, stoker_error *error) {
    stoker_range place;
    RETURN_IF_FAILED(index_place(array, index->file_size, &place, error));
    if (!array->array->sharded || index->bytes.size < place.size) {
        return FAIL(error, STOKER_INVALID, "these bytes do not hold a shard's index");
    }
    const size_t skipped = array->array->index_first ? 0 : index->bytes.size - place.size;
    const stoker_bytes bytes = {index->bytes.data + skipped, place.size};
    shard_mark mark;
    RETURN_IF_FAILED(index_parse(array, index->file_size, bytes, index->ranges, &mark, error));
    return index_check_mark(array, &mark, index->position, &index->rows, error);
}

stoker_status stoker_zarr_parse_index(const stoker_zarr_array *array, stoker_zarr_index *index,
                                      stoker_error *error) {
    grid checked;
    RETURN_IF_FAILED(grid_init(&checked, array, error));
    return parse_given(&checked, index, error);
}
