/* Checksums would stop nearly every mutation, so each input is also tried with them repaired. */
#include "base/numbers.h"
#include "codec/png/png.h"
#include "crop_check.h"

#include <zlib.h>

enum { SIGNATURE = 8, WORD = 4, DATA_AT = 2 * WORD, CHUNK_FRAME = 3 * WORD, ZLIB_OVERHEAD = 64 };

static void store_be32(uint8_t *to, size_t value) {
    const uint32_t swapped = __builtin_bswap32((uint32_t)value);
    memcpy(to, &swapped, WORD);
}

/* A chunk of type "rows" holds plain scanlines, and becomes an IDAT. Returns the bytes written. */
static size_t rewrite_chunk(const uint8_t *from, uint8_t *to) {
    uLongf size = load_be32(from);
    memcpy(to, from, DATA_AT + size);
    if (memcmp(from + WORD, "rows", WORD) == 0) {
        memcpy(to + WORD, "IDAT", WORD);
        size = 2 * size + ZLIB_OVERHEAD;
        CHECK(compress2(to + DATA_AT, &size, from + DATA_AT, load_be32(from), 0) == Z_OK);
        store_be32(to, size);
    }
    store_be32(to + DATA_AT + size, crc32_z(0, to + WORD, WORD + size));
    return CHUNK_FRAME + size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!png_codec.matches((stoker_bytes){data, size})) {
        return 0;
    }
    check_crop((stoker_bytes){data, size}, STOKER_CONTENT_PICTURE);
    uint8_t *const repaired = malloc(2 * size + size / CHUNK_FRAME * ZLIB_OVERHEAD);
    CHECK(repaired);
    memcpy(repaired, data, SIGNATURE);
    size_t written = SIGNATURE;
    for (size_t place = SIGNATURE;
         place + CHUNK_FRAME <= size && load_be32(data + place) <= size - place - CHUNK_FRAME;
         place += CHUNK_FRAME + load_be32(data + place)) {
        written += rewrite_chunk(data + place, repaired + written);
    }
    /* Without spare room, a read past the end is caught. */
    uint8_t *const exact = realloc(repaired, written);
    CHECK(exact);
    check_crop((stoker_bytes){exact, written}, STOKER_CONTENT_PICTURE);
    check_crop((stoker_bytes){exact, written}, STOKER_CONTENT_MASK);
    free(exact);
    return 0;
}
