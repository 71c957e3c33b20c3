#include "source/zarr/chunk.h"

#include "base/status.h"
#include "source/zarr/compression.h"

#include <inttypes.h>

/* No compressor doubles its data, but headers may be long, and skippable frames are legal. */
enum { COMPRESSOR_SLACK = 1 << 16 };

static bool lay_out_axes(chunk_layout *self) {
    const stoker_chunk_format *const format = self->format;
    uint64_t seen = 0;
    uint64_t bytes = self->item_size;
    size_t dense_bytes = self->item_size;
    for (size_t place = format->axes; place-- > 0;) {
        const size_t axis = format->order[place];
        if (axis >= format->axes || seen >> axis & 1 || format->extents[axis] == 0) {
            return false;
        }
        seen |= UINT64_C(1) << axis;
        self->steps[axis] = bytes;
        if (__builtin_mul_overflow(bytes, format->extents[axis], &bytes)) {
            return false;
        }
    }
    self->dense = format->swapped == 0;
    for (size_t axis = format->axes; axis-- > 0; dense_bytes *= format->extents[axis]) {
        self->dense &= format->extents[axis] == 1 || self->steps[axis] == dense_bytes;
    }
    self->items = bytes / self->item_size;
    self->row_bytes = bytes / format->extents[0];
    return (self->variable ? self->items * VLEN_NUMBER_BYTES : bytes) <= STOKER_CHUNK_MAX_BYTES;
}

static bool list_limits(chunk_layout *self) {
    const stoker_bytes codecs = self->format->codecs;
    const uint64_t most = STOKER_CHUNK_MAX_BYTES + COMPRESSOR_SLACK;
    self->limits[0] = self->variable ? STOKER_CHUNK_MAX_BYTES : self->items * self->item_size;
    for (size_t index = 0; index < codecs.size; index++) {
        const uint8_t codec = codecs.data[index];
        const uint64_t before = self->limits[index];
        if (codec > STOKER_CODEC_HOOK || (codec == STOKER_CODEC_HOOK && !self->hook.code)) {
            return false;
        }
        self->exact_codecs += codec == STOKER_CODEC_CRC32C && self->exact_codecs == index;
        self->limits[index + 1] = codec == STOKER_CODEC_CRC32C ? before + CRC_BYTES
                                  : codec == STOKER_CODEC_HOOK
                                      ? most
                                      : MIN(2 * before + COMPRESSOR_SLACK, most);
    }
    return true;
}

stoker_status chunk_layout_init(chunk_layout *self, const stoker_chunk_format *format,
                                stoker_zarr_hook hook, stoker_error *error) {
    const bool variable = format->item_size == 0;
    *self = (chunk_layout){.format = format,
                           .hook = hook,
                           .table = kernels_get(),
                           .variable = variable,
                           .item_size = variable ? sizeof(stoker_bytes) : format->item_size};
    const bool items_fit = variable ? format->swapped == 0
                                    : format->fill.size == format->item_size &&
                                          format->item_size % MAX(format->swapped, 1) == 0;
    if (!items_fit || format->axes < 1 || format->axes > STOKER_CHUNK_MAX_AXES ||
        format->codecs.size > MOST_CODECS || !lay_out_axes(self) || !list_limits(self)) {
        return FAIL(error, STOKER_INVALID, "the chunks' format is impossible, or past a limit");
    }
    return STOKER_OK;
}

static bool is_exact(const chunk_layout *self, size_t codecs) {
    return !self->variable && codecs <= self->exact_codecs;
}

static stoker_status check_size(const chunk_layout *self, size_t codecs, uint64_t size,
                                stoker_error *error) {
    const uint64_t limit = self->limits[codecs];
    if (is_exact(self, codecs) ? size != limit : size > limit) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "a chunk has %" PRIu64 " bytes where there %s %" PRIu64, size,
                    is_exact(self, codecs) ? "should be" : "may be at most", limit);
    }
    return STOKER_OK;
}

stoker_status chunk_check_size(const chunk_layout *self, uint64_t stored, stoker_error *error) {
    return check_size(self, self->format->codecs.size, stored, error);
}

stoker_status chunk_check_sum(uint32_t sum, const uint8_t *stored, stoker_error *error) {
    if (~sum != load_le32(stored)) {
        return FAIL(error, STOKER_BAD_SAMPLE, "a chunk is damaged: its checksum is wrong");
    }
    return STOKER_OK;
}

static stoker_status remove_sum(const chunk_layout *self, stoker_bytes *bytes, uint8_t *to,
                                stoker_error *error) {
    if (bytes->size < CRC_BYTES) {
        return FAIL(error, STOKER_BAD_SAMPLE, "a chunk is too short for its checksum");
    }
    const uint8_t *const data = bytes->data;
    *bytes = (stoker_bytes){to ? to : data, bytes->size - CRC_BYTES};
    const uint32_t sum = self->table->crc32c(UINT32_MAX, data, bytes->size, to);
    return chunk_check_sum(sum, data + bytes->size, error);
}

/* Where the size is unknown, it starts again with more room until the data fits. */
static stoker_status unpack(const chunk_layout *self, size_t index, stoker_bytes *bytes,
                            arena *memory, uint8_t *to, stoker_error *error) {
    const stoker_codec codec = self->format->codecs.data[index];
    const uint64_t limit = MIN(self->limits[index], decompressed_size_bound(codec, *bytes));
    const arena_mark start = arena_now(memory);
    uint64_t capacity =
        is_exact(self, index) ? limit : MIN(decompressed_size_hint(codec, *bytes), limit);
    for (;; capacity = MIN(4 * capacity + 1, limit)) {
        unpacking result = {.data = to ? to : arena_allocate(memory, capacity, 1), capacity};
        if (!result.data) {
            return FAIL_NO_MEMORY(error);
        }
        RETURN_IF_FAILED(decompress(codec, *bytes, &result, error));
        if (!result.overflowed) {
            *bytes = (stoker_bytes){result.data, result.size};
            return STOKER_OK;
        }
        if (capacity == limit) {
            return FAIL(error, STOKER_BAD_SAMPLE,
                        "a chunk is damaged: it unpacks to more than %" PRIu64 " bytes", limit);
        }
        arena_rewind(memory, start);
    }
}

static stoker_status ask_hook(const chunk_layout *self, size_t index, stoker_bytes *bytes,
                              arena *memory, uint8_t *to, stoker_error *error) {
    stoker_buffer *result = NULL;
    RETURN_IF_FAILED(self->hook.code(self->hook.context, false, *bytes, &result, error));
    const size_t size = stoker_buffer_size(result);
    stoker_status status = check_size(self, index, size, error);
    if (status == STOKER_OK && !to && !(to = arena_allocate(memory, size, 1))) {
        status = FAIL_NO_MEMORY(error);
    }
    if (status == STOKER_OK) {
        *bytes = (stoker_bytes){memcpy(to, stoker_buffer_data(result), size), size};
    }
    stoker_buffer_release(result);
    return status;
}

static stoker_status list_items(const chunk_layout *self, stoker_bytes bytes, arena *memory,
                                const uint8_t **listed, stoker_error *error) {
    if (bytes.size / VLEN_NUMBER_BYTES <= self->items || load_le32(bytes.data) != self->items) {
        return FAIL(error, STOKER_BAD_SAMPLE, "a chunk does not hold its %zu items", self->items);
    }
    stoker_bytes *const items = arena_allocate(memory, self->items, sizeof *items);
    if (!items) {
        return FAIL_NO_MEMORY(error);
    }
    size_t end = VLEN_NUMBER_BYTES;
    size_t count = 0;
    for (; count < self->items && end + VLEN_NUMBER_BYTES <= bytes.size; count++) {
        items[count] =
            (stoker_bytes){bytes.data + end + VLEN_NUMBER_BYTES, load_le32(bytes.data + end)};
        end += VLEN_NUMBER_BYTES + items[count].size;
    }
    if (count < self->items || end != bytes.size) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the lengths of a chunk's items do not add up");
    }
    *listed = (const uint8_t *)items;
    return STOKER_OK;
}

stoker_status chunk_decode(const chunk_layout *self, stoker_bytes stored, arena *memory,
                           uint8_t *to, const uint8_t **items, stoker_error *error) {
    const stoker_bytes codecs = self->format->codecs;
    stoker_bytes bytes = stored;
    RETURN_IF_FAILED(check_size(self, codecs.size, bytes.size, error));
    for (size_t index = codecs.size; index-- > 0;) {
        uint8_t *const target = index == 0 ? to : NULL;
        if (codecs.data[index] == STOKER_CODEC_CRC32C) {
            RETURN_IF_FAILED(remove_sum(self, &bytes, target, error));
        } else if (codecs.data[index] == STOKER_CODEC_HOOK) {
            RETURN_IF_FAILED(ask_hook(self, index, &bytes, memory, target, error));
        } else {
            RETURN_IF_FAILED(unpack(self, index, &bytes, memory, target, error));
        }
        RETURN_IF_FAILED(check_size(self, index, bytes.size, error));
    }
    if (self->variable) {
        return list_items(self, bytes, memory, items, error);
    }
    *items = to && codecs.size == 0 ? memcpy(to, bytes.data, bytes.size) : bytes.data;
    return STOKER_OK;
}

box_source chunk_source(const chunk_layout *self, const uint8_t *items) {
    static const size_t no_steps[STOKER_CHUNK_MAX_AXES];
    const stoker_bytes *const fill = &self->format->fill;
    if (!items) {
        return (box_source){self->variable ? (const uint8_t *)fill : fill->data, no_steps, 0};
    }
    return (box_source){items, self->steps, self->format->swapped};
}

stoker_status chunk_row(const chunk_layout *self, stoker_bytes stored, uint64_t row, arena *memory,
                        stoker_bytes *bytes, stoker_error *error) {
    const uint8_t *items = NULL;
    if (stored.size > 0) {
        RETURN_IF_FAILED(chunk_decode(self, stored, memory, NULL, &items, error));
    }
    box_source source = chunk_source(self, items);
    source.start += row * source.steps[0];
    if (self->variable) {
        memcpy(bytes, source.start, sizeof *bytes);
        return STOKER_OK;
    }
    /* Pixels must be aligned for their type. */
    if (items && self->dense && (uintptr_t)source.start % self->item_size == 0) {
        *bytes = (stoker_bytes){source.start, self->row_bytes};
        return STOKER_OK;
    }
    box shape = {.axes = self->format->axes, .item_size = self->item_size};
    box_make_dense(&shape, self->format->extents);
    shape.extents[0] = 1;
    uint8_t *const dense = arena_allocate(memory, self->row_bytes, 1);
    if (!dense) {
        return FAIL_NO_MEMORY(error);
    }
    box_copy(&shape, source, dense);
    *bytes = (stoker_bytes){dense, self->row_bytes};
    return STOKER_OK;
}
