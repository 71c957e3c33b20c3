#include "source/column.h"

#include "base/image.h"
#include "base/numbers.h"
#include "base/status.h"
#include "source/zarr/chunk.h"
#include "source/zarr/lookup.h"

#include <stdlib.h>

static bool is_pixel_type(stoker_dtype dtype) {
    return dtype <= STOKER_FLOAT32 || dtype == STOKER_INT32;
}

static bool is_image_array(const stoker_array *array) {
    if (array->axes != 4 || !is_pixel_type(array->dtype)) {
        return false;
    }
    for (int axis = 1; axis < 4; axis++) {
        if (array->extents[axis] < 1 || array->extents[axis] > INT32_MAX) {
            return false;
        }
    }
    return array->item_size == dtype_size(array->dtype);
}

/* Rows that are no images get a shape too, which nobody reads. */
static stoker_shape shape_of_rows(const stoker_chunk_format *format) {
    int32_t sides[] = {1, 1, 1};
    for (size_t axis = 1; axis < format->axes && axis <= COUNT_OF(sides); axis++) {
        sides[axis - 1] = (int32_t)MIN(format->extents[axis], INT32_MAX);
    }
    return (stoker_shape){sides[0], sides[1], sides[2], format->dtype};
}

static stoker_status lay_out_chunks(column_reader *reader, bool as_image, stoker_error *error) {
    const stoker_chunk_format *const format = reader->column->chunks;
    chunk_layout *const layout = reader->chunks = malloc(sizeof *layout);
    if (!layout) {
        return FAIL_NO_MEMORY(error);
    }
    RETURN_IF_FAILED(chunk_layout_init(layout, format, (stoker_zarr_hook){0}, error));
    if (layout->variable) {
        return layout->items == format->extents[0]
                   ? STOKER_OK
                   : FAIL(error, STOKER_INVALID, "a row of vlen chunks must be one item");
    }
    if (as_image && (format->axes < 3 || !is_pixel_type(format->dtype) ||
                     format->item_size != dtype_size(format->dtype) ||
                     shape_bytes(shape_of_rows(format)) != layout->row_bytes)) {
        return FAIL(error, STOKER_INVALID,
                    "chunks of images must be NHW or NHWC, of uint8, uint16 or float32");
    }
    return STOKER_OK;
}

stoker_status column_reader_init(column_reader *reader, const stoker_column *column, bool as_image,
                                 uint64_t max_bytes, stoker_error *error) {
    *reader = (column_reader){.column = column, .max_bytes = max_bytes};
    if (column->chunks) {
        RETURN_IF_FAILED(lay_out_chunks(reader, as_image, error));
    }
    if (column->kind == STOKER_COLUMN_ZARR) {
        RETURN_IF_FAILED(chunk_lookup_create(column->zarr, &reader->lookup, error));
        if (!column->chunks || column->samples > column->zarr->extents[0]) {
            return FAIL(error, STOKER_INVALID, "a Zarr column needs `chunks`, and a row a sample");
        }
    }
    if (column->kind == STOKER_COLUMN_ARRAY) {
        if (column->array.axes < 1 || column->array.axes > STOKER_MAX_AXES) {
            return FAIL(error, STOKER_INVALID, "an array must have 1 to %d axes", STOKER_MAX_AXES);
        }
        if (as_image && !is_image_array(&column->array)) {
            return FAIL(error, STOKER_INVALID,
                        "an array of images must be NHWC, of uint8, uint16 or float32, and have "
                        "pixels");
        }
    }
    if (column->kind == STOKER_COLUMN_MEMBERS && column->members.mapped) {
        reader->mappings = calloc(column->members.paths.count + 1, sizeof *reader->mappings);
        if (!reader->mappings) {
            return FAIL_NO_MEMORY(error);
        }
    }
    return STOKER_OK;
}

void column_reader_release(column_reader *reader) {
    free(reader->chunks);
    reader->chunks = NULL;
    chunk_lookup_destroy(reader->lookup);
    reader->lookup = NULL;
    if (reader->mappings) {
        const stoker_members *const members = &reader->column->members;
        for (uint64_t block = 0; block < members->paths.count; block++) {
            block_unmap(&reader->mappings[block], &members->stamps[block]);
        }
        free(reader->mappings);
        reader->mappings = NULL;
    }
}

static uint64_t block_of(const stoker_members *members, uint64_t sample) {
    uint64_t low = 0;
    uint64_t high = members->paths.count - 1;
    while (low < high) {
        const uint64_t middle = low + (high - low) / 2;
        if (members->block_ends[middle] > sample) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

static const stoker_member *member_of(const stoker_members *members, uint64_t sample) {
    const uint64_t start = sample ? members->sample_ends[sample - 1] : 0;
    for (uint64_t index = start; index < members->sample_ends[sample]; index++) {
        const uint64_t tag = members->members[index].size_and_tag >> STOKER_MEMBER_SIZE_BITS;
        for (size_t wanted = 0; wanted < members->tag_count; wanted++) {
            if (members->tags[wanted] == tag) {
                return &members->members[index];
            }
        }
    }
    return NULL;
}

static stoker_voucher voucher_of(const stoker_members *members, const stoker_member *member) {
    return member && members->vouchers ? members->vouchers[member - members->members]
                                       : (stoker_voucher){0};
}

static stoker_status fail_without_member(stoker_error *error) {
    return FAIL(error, STOKER_BAD_SAMPLE, "the sample has no such member");
}

static stoker_status fetch_member(const column_reader *reader, uint64_t sample, open_blocks *open,
                                  arena *memory, stoker_bytes *bytes, stoker_error *error) {
    const stoker_members *const members = &reader->column->members;
    const stoker_member *const member = member_of(members, sample);
    if (!member) {
        return fail_without_member(error);
    }
    const uint64_t block = block_of(members, sample);
    const uint64_t block_size = members->stamps[block].size;
    const uint64_t size = member->size_and_tag & ((UINT64_C(1) << STOKER_MEMBER_SIZE_BITS) - 1);
    const stoker_voucher voucher = voucher_of(members, member);
    if (member->offset > block_size || size > block_size - member->offset ||
        voucher.lead > member->offset) {
        return FAIL(error, STOKER_STORAGE, "the file ends before this member does");
    }
    RETURN_IF_FAILED(check_stored_size(size, reader->max_bytes, error));
    const uint8_t *mapping = NULL;
    if (reader->mappings) {
        RETURN_IF_FAILED(block_map(&reader->mappings[block], members, block, &mapping, error));
    }
    if (!mapping) {
        RETURN_IF_FAILED(block_read(open, members, block, member->offset - voucher.lead,
                                    voucher.lead + size, memory, bytes, error));
    }
    *bytes = (stoker_bytes){mapping ? mapping + member->offset : bytes->data + voucher.lead, size};
    return stoker_voucher_check(&voucher, bytes->data, error);
}

stoker_bytes column_fetch_record(const column_reader *reader, uint64_t sample, open_blocks *open,
                                 arena *memory) {
    const stoker_members *const members = &reader->column->members;
    if (reader->column->kind != STOKER_COLUMN_MEMBERS || members->record_paths.count == 0) {
        return (stoker_bytes){NULL, 0};
    }
    const stoker_voucher voucher = voucher_of(members, member_of(members, sample));
    return voucher.record_words
               ? block_read_record(open, members, block_of(members, sample), &voucher, memory)
               : (stoker_bytes){NULL, 0};
}

/* Copies the items under `from`, from `axis` inwards; from `dense_axis` on they are one piece. */
static uint8_t *gather(const stoker_array *array, const uint8_t *from, int axis, int dense_axis,
                       size_t piece, uint8_t *to) {
    for (int64_t index = 0; index < array->extents[axis]; index++) {
        const uint8_t *const inner = from + index * array->strides[axis];
        if (axis + 1 < dense_axis) {
            to = gather(array, inner, axis + 1, dense_axis, piece, to);
        } else if (piece == 1) {
            *to++ = *inner;
        } else {
            memcpy(to, inner, piece);
            to += piece;
        }
    }
    return to;
}

static stoker_status fetch_row(const stoker_array *array, uint64_t sample, arena *memory,
                               stoker_bytes *bytes, stoker_error *error) {
    int dense_axis = array->axes;
    size_t piece = array->item_size;
    size_t size = array->item_size;
    for (int axis = array->axes - 1; axis >= 1; axis--) {
        size *= (size_t)array->extents[axis];
        if (dense_axis == axis + 1 &&
            (array->extents[axis] == 1 || array->strides[axis] == (int64_t)piece)) {
            dense_axis = axis;
            piece = size;
        }
    }
    *bytes = (stoker_bytes){array->data + (int64_t)sample * array->strides[0], size};
    if (dense_axis > 1 && size > 0) {
        uint8_t *const dense = arena_allocate(memory, size, 1);
        if (!dense) {
            return FAIL_NO_MEMORY(error);
        }
        gather(array, bytes->data, 1, dense_axis, piece, dense);
        bytes->data = dense;
    }
    return STOKER_OK;
}

static stoker_status fetch_rows(const stoker_rows *rows, uint64_t sample, stored_value *value,
                                stoker_error *error) {
    const uint64_t start = sample ? rows->ends[sample - 1] : 0;
    if (rows->shape.width == 0) {
        value->bytes = (stoker_bytes){rows->data + start, rows->ends[sample] - start};
        return STOKER_OK;
    }
    if (rows->ends[sample] - start > INT32_MAX) {
        return FAIL(error, STOKER_BAD_SAMPLE, "it has over %d rows", INT32_MAX);
    }
    const int32_t count = (int32_t)(rows->ends[sample] - start);
    const stoker_shape shape = shape_resized(rows->shape, rows->shape.width, count);
    *value = (stored_value){
        {rows->data + start * shape_row_bytes(shape), shape_bytes(shape)}, true, shape};
    return STOKER_OK;
}

static bool fills(stoker_shape shape, size_t size) {
    if (shape.height < 0 || shape.width < 0 || shape.channels < 1 || shape.dtype > STOKER_INT32) {
        return false;
    }
    const __uint128_t pixels = (__uint128_t)shape.height * (uint64_t)shape.width;
    return pixels * (uint64_t)shape.channels * dtype_size(shape.dtype) == size;
}

static stoker_status give_shape(stoker_fetched_values values, stored_value *value,
                                stoker_error *error) {
    const stoker_bytes whole = value->bytes;
    value->has_shape = true;
    value->shape = values.shape;
    if (values.form == STOKER_FETCHED_SHAPED && whole.size >= sizeof value->shape) {
        memcpy(&value->shape, whole.data, sizeof value->shape);
        value->bytes =
            (stoker_bytes){whole.data + sizeof value->shape, whole.size - sizeof value->shape};
    }
    return fills(value->shape, value->bytes.size)
               ? STOKER_OK
               : FAIL(error, STOKER_INVALID, "the fetched bytes do not fill their shape");
}

static stoker_status take_fetched(const column_reader *reader, const stoker_bytes *fetched,
                                  stored_value *value, stoker_error *error) {
    if (!fetched) {
        return FAIL(error, STOKER_INVALID, "the batch came without its fetched values");
    }
    RETURN_IF_FAILED(check_stored_size(fetched->size, reader->max_bytes, error));
    if (!fetched->data) {
        return fail_without_member(error);
    }
    const stoker_fetched_values values = reader->column->fetched;
    value->bytes = *fetched;
    return values.form == STOKER_FETCHED_FILE ? STOKER_OK : give_shape(values, value, error);
}

/* Replaces a stored chunk with the sample's row of it. */
static stoker_status take_row(const column_reader *reader, uint64_t sample, arena *memory,
                              stored_value *value, stoker_error *error) {
    const stoker_chunk_format *const format = reader->column->chunks;
    value->has_shape = !reader->chunks->variable;
    value->shape = shape_of_rows(format);
    RETURN_IF_FAILED(chunk_row(reader->chunks, value->bytes, sample % format->extents[0], memory,
                               &value->bytes, error));
    return check_stored_size(value->bytes.size, reader->max_bytes, error);
}

stoker_status column_fetch(const column_reader *reader, uint64_t sample,
                           const stoker_bytes *fetched, open_blocks *open, arena *memory,
                           stored_value *value, stoker_error *error) {
    const stoker_column *const column = reader->column;
    *value = (stored_value){0};
    switch (column->kind) {
    case STOKER_COLUMN_MEMBERS:
        RETURN_IF_FAILED(fetch_member(reader, sample, open, memory, &value->bytes, error));
        return reader->chunks ? take_row(reader, sample, memory, value, error) : STOKER_OK;
    case STOKER_COLUMN_ZARR:
        RETURN_IF_FAILED(
            chunk_lookup_read(reader->lookup, sample, open, memory, &value->bytes, error));
        return take_row(reader, sample, memory, value, error);
    case STOKER_COLUMN_FILES:
        return file_read(&column->files, sample, reader->max_bytes, memory, &value->bytes, error);
    case STOKER_COLUMN_FETCHED:
        RETURN_IF_FAILED(take_fetched(reader, fetched, value, error));
        return reader->chunks ? take_row(reader, sample, memory, value, error) : STOKER_OK;
    case STOKER_COLUMN_ARRAY: {
        const int64_t *const extents = column->array.extents;
        value->has_shape = true;
        value->shape = (stoker_shape){(int32_t)extents[1], (int32_t)extents[2], (int32_t)extents[3],
                                      column->array.dtype};
        return fetch_row(&column->array, sample, memory, &value->bytes, error);
    }
    case STOKER_COLUMN_ROWS:
        return fetch_rows(&column->rows, sample, value, error);
    default:
        value->bytes = column->values.values[sample];
        if (column->values.shapes) {
            value->has_shape = true;
            value->shape = column->values.shapes[sample];
        }
        return STOKER_OK;
    }
}
