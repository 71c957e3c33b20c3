/* Snappy's block format: a length, and then literals and copies of earlier output. This is made
 * for data that hardly compresses, and so has no fast path for short elements. */
#include "base/numbers.h"
#include "stoker.h"

enum { LITERAL, NEAR_COPY, COPY, FAR_COPY };
enum {
    LONGEST_LENGTH_BITS = 35,
    LONGEST_SHORT_LITERAL = 60, /* a longer one has its length in 1 to 4 further bytes */
    SHORTEST_NEAR_COPY = 4,
};

typedef struct unpacker {
    stoker_bytes rest;
    uint8_t *out;
    size_t written;
    size_t size;
} unpacker;

static bool take_number(stoker_bytes *rest, size_t bytes, uint64_t *number) {
    if (rest->size < bytes) {
        return false;
    }
    *number = 0;
    for (size_t index = 0; index < bytes; index++) {
        *number |= (uint64_t)rest->data[index] << (8 * index);
    }
    *rest = (stoker_bytes){rest->data + bytes, rest->size - bytes};
    return true;
}

static bool states_length(stoker_bytes *rest, size_t size) {
    uint64_t length = 0;
    uint64_t byte = 0;
    for (int shift = 0; shift < LONGEST_LENGTH_BITS && take_number(rest, 1, &byte); shift += 7) {
        length |= (byte & 0x7F) << shift;
        if (byte < 0x80) {
            return length == size;
        }
    }
    return false;
}

static bool put_literal(unpacker *self, uint64_t tag) {
    uint64_t last = tag >> 2;
    if (last >= LONGEST_SHORT_LITERAL &&
        !take_number(&self->rest, last - LONGEST_SHORT_LITERAL + 1, &last)) {
        return false;
    }
    const uint64_t length = last + 1;
    if (length > self->rest.size || length > self->size - self->written) {
        return false;
    }
    memcpy(self->out + self->written, self->rest.data, length);
    self->rest = (stoker_bytes){self->rest.data + length, self->rest.size - length};
    self->written += length;
    return true;
}

static bool put_copy(unpacker *self, uint64_t tag) {
    static const uint8_t distance_bytes[] = {[NEAR_COPY] = 1, [COPY] = 2, [FAR_COPY] = 4};
    const bool near = (tag & 3) == NEAR_COPY;
    const size_t length = near ? SHORTEST_NEAR_COPY + (tag >> 2 & 7) : 1 + (tag >> 2);
    uint64_t distance = 0;
    if (!take_number(&self->rest, distance_bytes[tag & 3], &distance)) {
        return false;
    }
    distance |= near ? tag >> 5 << 8 : 0;
    if (distance == 0 || distance > self->written || length > self->size - self->written) {
        return false;
    }
    /* A copy may repeat what it has just written. */
    uint8_t *const to = self->out + self->written;
    const uint8_t *const from = to - distance;
    for (size_t index = 0; index < length; index++) {
        to[index] = from[index];
    }
    self->written += length;
    return true;
}

bool stoker_unpack_snappy(stoker_bytes packed, uint8_t *out, size_t size) {
    unpacker self = {.rest = packed, .size = size};
    self.out = out;
    bool valid = states_length(&self.rest, size);
    for (uint64_t tag = 0; valid && take_number(&self.rest, 1, &tag);) {
        valid = (tag & 3) == LITERAL ? put_literal(&self, tag) : put_copy(&self, tag);
    }
    return valid && self.written == size;
}
