#include "codec/jpeg/plain.h"

#include "base/numbers.h"

enum { BLOCK_ITEMS = BLOCK_SIDE * BLOCK_SIDE, AC_CLASS = 0x10 };

/* Hardware has room for the symbols that 8-bit pixels can need, and for no more. */
enum { CODE_LENGTHS = 16, MOST_DC_SYMBOLS = 12, MOST_AC_SYMBOLS = 162 };

bool plain_jpeg_possible(const frame *header) {
    bool possible = true;
    for (int32_t index = 0; index < header->component_count; index++) {
        const frame_component *const part = &header->components[index];
        possible &= !part->wide_quantizers &&
                    part->dc_code.size <= CODE_LENGTHS + MOST_DC_SYMBOLS &&
                    part->ac_code.size <= CODE_LENGTHS + MOST_AC_SYMBOLS;
    }
    return possible;
}

static void put(plain_jpeg *self, const uint8_t *bytes, size_t size) {
    memcpy(self->headers + self->headers_size, bytes, size);
    self->headers_size += size;
}

/* Each argument is cut to a byte. */
#define PUT(self, ...)                                                                             \
    put((self), (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static void begin_segment(plain_jpeg *self, uint8_t marker, size_t size) {
    PUT(self, 0xff, marker, (size + 2) >> 8, size + 2);
}

static void put_table(plain_jpeg *self, uint8_t marker, int32_t name, stoker_bytes table) {
    begin_segment(self, marker, 1 + table.size);
    PUT(self, name);
    put(self, table.data, table.size);
}

static void put_frame(plain_jpeg *self, const frame *header) {
    const int32_t count = header->component_count;
    begin_segment(self, BASELINE_FRAME, 6 + 3 * (size_t)count);
    PUT(self, 8, header->height >> 8, header->height, header->width >> 8, header->width, count);
    for (int32_t index = 0; index < count; index++) {
        PUT(self, index + 1, index ? 0x11 : header->luma_across << 4 | header->luma_down, index);
    }
}

static void put_scan_header(plain_jpeg *self, int32_t count) {
    begin_segment(self, START_OF_SCAN, 4 + 2 * (size_t)count);
    PUT(self, count);
    for (int32_t index = 0; index < count; index++) {
        PUT(self, index + 1, index ? 0x11 : 0);
    }
    PUT(self, 0, BLOCK_ITEMS - 1, 0);
}

/* Up to the first marker that is not a restart. */
static stoker_bytes entropy_coded(stoker_bytes rest) {
    const uint8_t *const last = rest.data + rest.size - 1;
    for (const uint8_t *at = rest.data; at < last; at++) {
        at = memchr(at, 0xff, (size_t)(last - at));
        if (!at) {
            break;
        }
        if (at[1] != 0 && at[1] != 0xff && (at[1] & ~7) != FIRST_RESTART) {
            return (stoker_bytes){rest.data, (size_t)(at - rest.data)};
        }
    }
    return rest;
}

plain_jpeg plain_jpeg_of(const frame *header) {
    plain_jpeg made = {.scan = entropy_coded(header->scan)};
    const frame_component *const parts = header->components;
    PUT(&made, 0xff, START_OF_IMAGE);
    for (int32_t index = 0; index < header->component_count; index++) {
        put_table(&made, QUANTIZERS, index, (stoker_bytes){parts[index].quantizers, BLOCK_ITEMS});
    }
    put_frame(&made, header);
    /* Both chroma components have the same codes. */
    for (int32_t index = 0; index < MIN(header->component_count, 2); index++) {
        put_table(&made, HUFFMAN_TABLES, index, parts[index].dc_code);
        put_table(&made, HUFFMAN_TABLES, AC_CLASS | index, parts[index].ac_code);
    }
    if (header->restart_interval) {
        begin_segment(&made, RESTART_INTERVAL, 2);
        PUT(&made, header->restart_interval >> 8, header->restart_interval);
    }
    put_scan_header(&made, header->component_count);
    return made;
}

size_t plain_jpeg_size(const plain_jpeg *self) {
    return self->headers_size + self->scan.size + 2;
}

void plain_jpeg_write(const plain_jpeg *self, uint8_t *to) {
    memcpy(to, self->headers, self->headers_size);
    memcpy(to + self->headers_size, self->scan.data, self->scan.size);
    to[self->headers_size + self->scan.size] = 0xff;
    to[self->headers_size + self->scan.size + 1] = END_OF_IMAGE;
}
