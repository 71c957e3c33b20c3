#include "source/arrow/sink.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    BLOCK_BYTES = CAST_BLOCK * sizeof(uint64_t),
    UNPACKED_BYTES = CAST_BLOCK + 16,
};

/* Those of some items that fall in the window: how many come before them, and where they go. */
typedef struct clipped {
    uint64_t skipped;
    uint64_t count;
    uint8_t *to;
} clipped;

static size_t item_size(const item_sink *self) {
    return number_size(self->way->leaf->dtype);
}

/* Moves past the next items. */
static clipped advance(item_sink *self, uint64_t count) {
    const uint64_t start = self->place;
    const uint64_t first = MAX(start, self->window.first);
    const uint64_t end = MIN(start + count, self->window.first + self->window.count);
    self->place += count;
    if (first >= end) {
        return (clipped){.to = self->result};
    }
    return (clipped){first - start, end - first, self->result + first * item_size(self)};
}

static void copy(const item_sink *self, const uint8_t *from, size_t size, uint8_t *to) {
    if (self->streaming) {
        self->kernels->casts.stream(from, size, to);
    } else {
        memcpy(to, from, size);
    }
}

static uint64_t load_item(const void *item, size_t size) {
    switch (item ? size : 0) {
    case 0:
        return 0;
    case 1:
        return integer_at(item, STOKER_NUMBER_UINT8, 0);
    case 2:
        return integer_at(item, STOKER_NUMBER_UINT16, 0);
    case 4:
        return load_le32(item);
    default:
        return load_le64(item);
    }
}

static stoker_status refuse_null(const item_sink *self) {
    return FAIL_IN(self->way, self->error, STOKER_INVALID, "%s",
                   "has a null; give a `fill` for it that the column's type can hold");
}

static bool cast(const item_sink *self, number_run from, stoker_number type, void *to) {
    return self->kernels->casts.cast(&self->kernels->floats, from, type, to);
}

/* Names the first value that does not fit. */
static stoker_status refuse_cast(const item_sink *self, number_run block) {
    static const char *const names[STOKER_NUMBER_COUNT] = {
        "bool",  "int8",   "uint8",   "int16",    "uint16",  "int32",   "uint32",
        "int64", "uint64", "float16", "bfloat16", "float32", "float64",
    };
    const stoker_number type = self->way->leaf->dtype;
    _Alignas(uint64_t) uint8_t room[sizeof(uint64_t)];
    number_run one = {block.items, block.type, 1};
    for (size_t left = block.count; left > 1 && cast(self, one, type, room); left--) {
        one.items += number_size(one.type);
    }
    char value[32];
    double real = 0;
    if (one.type >= STOKER_NUMBER_FLOAT16) {
        cast(self, one, STOKER_NUMBER_FLOAT64, &real);
        (void)snprintf(value, sizeof value, "%.*g", one.type == STOKER_NUMBER_FLOAT64 ? 17 : 9,
                       real);
    } else {
        (void)snprintf(value, sizeof value,
                       one.type == STOKER_NUMBER_UINT64 ? "%" PRIu64 : "%" PRId64,
                       integer_at(one.items, one.type, 0));
    }
    return FAIL_IN(self->way, self->error, STOKER_INVALID,
                   "has the value %s, which %s cannot hold; ask for another dtype", value,
                   names[type]);
}

/* Up to CAST_BLOCK items. `valid` is NULL or has a byte for each, which is 0 for a null. */
static stoker_status store_block(const item_sink *self, number_run block, const uint8_t *valid,
                                 uint8_t *to) {
    const stoker_leaf *const leaf = self->way->leaf;
    const size_t size = number_size(block.type);
    const bool has_nulls = valid && memchr(valid, 0, block.count);
    if (has_nulls && !leaf->fill) {
        return refuse_null(self);
    }
    _Alignas(CACHE_LINE) uint8_t cleared[BLOCK_BYTES];
    _Alignas(CACHE_LINE) uint8_t staged[BLOCK_BYTES];
    uint8_t *const made = self->streaming ? staged : to;
    if (has_nulls && block.type != leaf->dtype) {
        /* What lies under a null need not survive the cast. */
        block.items = memcpy(cleared, block.items, block.count * size);
        self->kernels->casts.replace(cleared, size, block.count, valid, 0);
    }
    if (block.type == leaf->dtype) {
        memcpy(made, block.items, block.count * size);
    } else if (!cast(self, block, leaf->dtype, made)) {
        return refuse_cast(self, block);
    }
    if (has_nulls) {
        self->kernels->casts.replace(made, item_size(self), block.count, valid,
                                     load_item(leaf->fill, item_size(self)));
    }
    if (self->streaming) {
        copy(self, staged, block.count * item_size(self), to);
    }
    return STOKER_OK;
}

/* Ends a block on a cache line, so that the next is streamed whole. */
static size_t block_length(const item_sink *self, const clipped *part) {
    const size_t full = CAST_BLOCK - (uintptr_t)part->to % CACHE_LINE / item_size(self);
    return part->count <= CAST_BLOCK ? part->count : full;
}

static void drop_block(const item_sink *self, clipped *part, size_t count) {
    *part =
        (clipped){part->skipped + count, part->count - count, part->to + count * item_size(self)};
}

stoker_status sink_put(item_sink *self, number_run items) {
    const size_t size = number_size(items.type);
    clipped part = advance(self, items.count);
    if (part.count > 0 && items.type == self->way->leaf->dtype) {
        copy(self, items.items + part.skipped * size, part.count * size, part.to);
        return STOKER_OK;
    }
    for (size_t count = 0; part.count > 0; drop_block(self, &part, count)) {
        count = block_length(self, &part);
        const number_run block = {items.items + part.skipped * size, items.type, count};
        RETURN_IF_FAILED(store_block(self, block, NULL, part.to));
    }
    return STOKER_OK;
}

/* A byte for each bit, somewhere in `room`. NULL without bits. */
static const uint8_t *unpack(const uint8_t *bits, span positions, uint8_t room[UNPACKED_BYTES]) {
    if (!bits) {
        return NULL;
    }
    const uint64_t ones = 0x0101010101010101;
    const size_t lead = positions.first % 8;
    for (size_t byte = 0; byte * 8 < lead + positions.count; byte++) {
        /* Byte n keeps bit n, which adding 127 then carries to its top. */
        const uint64_t spread = bits[positions.first / 8 + byte] * ones & 0x8040201008040201;
        const uint64_t eight = (spread + 127 * ones) >> 7 & ones;
        memcpy(room + byte * 8, &eight, sizeof eight);
    }
    return room + lead;
}

stoker_status sink_put_array(item_sink *self, const arrow_array *array, span positions) {
    const stoker_number type = self->way->layers[self->way->last].number;
    const size_t size = number_size(type);
    const bool packed = type == STOKER_NUMBER_BOOL;
    if (!array->validity && !packed) {
        const number_run items = {array->values + positions.first * size, type, positions.count};
        return sink_put(self, items);
    }
    uint8_t bools[UNPACKED_BYTES];
    uint8_t valid[UNPACKED_BYTES];
    clipped part = advance(self, positions.count);
    for (size_t count = 0; part.count > 0; drop_block(self, &part, count)) {
        count = block_length(self, &part);
        const span block = {positions.first + part.skipped, count};
        const uint8_t *const items =
            packed ? unpack(array->values, block, bools) : array->values + block.first * size;
        RETURN_IF_FAILED(store_block(self, (number_run){items, type, count},
                                     unpack(array->validity, block, valid), part.to));
    }
    return STOKER_OK;
}

/* Writes 8 bytes for each item, of which the next covers the surplus. */
static bool look_up(const route *way, const arrow_array *indices, span positions, uint8_t *items,
                    uint8_t *valid) {
    const arrow_array values = indices[1];
    const stoker_number index_type = way->layers[way->last - 1].number;
    const stoker_number type = way->layers[way->last].number;
    const size_t size = number_size(type);
    for (size_t slot = 0; slot < positions.count; slot++) {
        uint64_t item = 0;
        valid[slot] = array_is_valid(indices, positions.first + slot);
        if (valid[slot]) {
            span entry = {integer_at(indices->values, index_type, positions.first + slot), 1};
            if (!array_locate(&values, &entry)) {
                return false;
            }
            valid[slot] = array_is_valid(&values, entry.first);
            item = type == STOKER_NUMBER_BOOL ? bit_at(values.values, entry.first)
                                              : load_item(values.values + entry.first * size, size);
        }
        memcpy(items + slot * size, &item, sizeof item);
    }
    return true;
}

stoker_status sink_put_looked_up(item_sink *self, const arrow_array *indices, span positions) {
    const stoker_number type = self->way->layers[self->way->last].number;
    uint8_t items[BLOCK_BYTES];
    uint8_t valid[CAST_BLOCK];
    clipped part = advance(self, positions.count);
    for (size_t count = 0; part.count > 0; drop_block(self, &part, count)) {
        count = block_length(self, &part);
        const span block = {positions.first + part.skipped, count};
        if (!look_up(self->way, indices, block, items, valid)) {
            return FAIL_OUTSIDE(self->way, self->error);
        }
        RETURN_IF_FAILED(store_block(self, (number_run){items, type, count}, valid, part.to));
    }
    return STOKER_OK;
}

static void repeat(item_sink *self, const void *item, uint64_t count) {
    static const uint8_t none_valid[CAST_BLOCK];
    const uint64_t bits = load_item(item, item_size(self));
    clipped part = advance(self, count);
    if (bits == 0) {
        memset(part.to, 0, part.count * item_size(self));
        return;
    }
    for (size_t length = 0; part.count > 0; drop_block(self, &part, length)) {
        length = block_length(self, &part);
        self->kernels->casts.replace(part.to, item_size(self), length, none_valid, bits);
    }
}

stoker_status sink_put_nulls(item_sink *self, uint64_t count) {
    if (!self->way->leaf->fill) {
        return refuse_null(self);
    }
    repeat(self, self->way->leaf->fill, count);
    return STOKER_OK;
}

void sink_put_padding(item_sink *self, uint64_t count) {
    repeat(self, self->way->leaf->padding, count);
}
