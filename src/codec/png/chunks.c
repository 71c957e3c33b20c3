#include "codec/png/chunks.h"

#include "base/numbers.h"
#include "codec/palette.h"
#include "codec/png/metadata.h"

#ifdef STOKER_HAVE_LIBDEFLATE
#include <libdeflate.h>
#define UPDATE_CRC libdeflate_crc32
#else
#include <zlib.h>
#define UPDATE_CRC crc32_z
#endif

/* A chunk is its length, its type, its data and a CRC of the last two. */
enum { WORD = 4, CHUNK_FRAME = 3 * WORD, HEADER_BYTES = 13, LOWER_CASE = 0x20 };
enum { GREY = 0, RGB = 2, INDEXED = 3, GREY_ALPHA = 4, RGB_ALPHA = 6 };

static const struct {
    uint8_t channels;
    uint8_t depths; /* those allowed, which are powers of two, as a set */
} colour_types[] = {
    [GREY] = {1, 1 | 2 | 4 | 8 | 16}, [RGB] = {3, 8 | 16},       [INDEXED] = {1, 1 | 2 | 4 | 8},
    [GREY_ALPHA] = {2, 8 | 16},       [RGB_ALPHA] = {4, 8 | 16},
};

static png_chunk chunk_at(const uint8_t *start) {
    return (png_chunk){start + WORD, {start + WORD + WORD, load_be32(start)}};
}

png_chunk png_chunk_after(png_chunk chunk) {
    return chunk_at(chunk.data.data + chunk.data.size + WORD);
}

bool png_chunk_is(png_chunk chunk, const char *type) {
    return memcmp(chunk.type, type, WORD) == 0;
}

stoker_status png_chunk_verify(png_chunk chunk, stoker_error *error) {
    if (UPDATE_CRC(0, chunk.type, WORD + chunk.data.size) !=
        load_be32(chunk.data.data + chunk.data.size)) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the PNG is damaged: its %.4s chunk has a wrong CRC",
                    (const char *)chunk.type);
    }
    return STOKER_OK;
}

static bool has_valid_type(png_chunk chunk) {
    for (size_t index = 0; index < WORD; index++) {
        const int letter = chunk.type[index] | LOWER_CASE;
        if (letter < 'a' || letter > 'z') {
            return false;
        }
    }
    return true;
}

static stoker_status take_chunk(stoker_bytes encoded, size_t *place, png_chunk *chunk,
                                stoker_error *error) {
    const size_t left = encoded.size - *place;
    if (left < CHUNK_FRAME) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the PNG ends early, before its IEND chunk");
    }
    *chunk = chunk_at(encoded.data + *place);
    if (!has_valid_type(*chunk)) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the PNG is damaged: no chunk starts at byte %zu",
                    *place);
    }
    if (chunk->data.size > left - CHUNK_FRAME) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the PNG ends early, inside its %.4s chunk",
                    (const char *)chunk->type);
    }
    *place += CHUNK_FRAME + chunk->data.size;
    const bool pixels = png_chunk_is(*chunk, "IDAT") || png_chunk_is(*chunk, "fdAT");
    return pixels ? STOKER_OK : png_chunk_verify(*chunk, error);
}

static stoker_status read_header(png_chunk chunk, png_file *file, stoker_error *error) {
    if (png_chunk_is(chunk, "CgBI")) {
        return FAIL(error, STOKER_BAD_SAMPLE, "Apple's CgBI variant of PNG is not supported");
    }
    if (!png_chunk_is(chunk, "IHDR") || chunk.data.size != HEADER_BYTES) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the PNG does not start with an IHDR chunk");
    }
    const uint8_t *const fields = chunk.data.data;
    const uint32_t width = load_be32(fields);
    const uint32_t height = load_be32(fields + WORD);
    const uint8_t depth = fields[8];
    const uint8_t colour = fields[9];
    const uint8_t compression = fields[10];
    const uint8_t filtering = fields[11];
    const uint8_t interlacing = fields[12];
    if (width < 1 || height < 1 || width > INT32_MAX || height > INT32_MAX) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the PNG's size of %ux%u is invalid", width, height);
    }
    if (colour >= COUNT_OF(colour_types) || __builtin_popcount(depth) != 1 ||
        !(colour_types[colour].depths & depth)) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the PNG's colour type %d with %d bits is invalid",
                    colour, depth);
    }
    if (compression != 0 || filtering != 0 || interlacing > 1) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "the PNG's compression, filter or interlace method is invalid");
    }
    *file = (png_file){.width = (int32_t)width,
                       .height = (int32_t)height,
                       .depth = depth,
                       .channels = colour_types[colour].channels,
                       .indexed = colour == INDEXED,
                       .interlaced = interlacing};
    return STOKER_OK;
}

static stoker_status note_data(png_file *file, png_chunk chunk, png_chunk before,
                               stoker_error *error) {
    if (file->data_chunks == 0) {
        file->first_data = chunk;
    } else if (!png_chunk_is(before, "IDAT")) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the PNG's IDAT chunks do not follow each other");
    }
    file->data_chunks++;
    file->data_bytes += chunk.data.size;
    return STOKER_OK;
}

static stoker_status check_complete(const png_file *file, stoker_error *error) {
    if (file->data_chunks == 0) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the PNG has no IDAT chunk, and so no pixels");
    }
    if (file->indexed &&
        (file->palette.size < 3 || file->palette.size > (size_t)3 * PALETTE_ENTRIES)) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the PNG's palette is missing or invalid");
    }
    return STOKER_OK;
}

stoker_status png_parse(stoker_bytes encoded, const workspace *space, png_file *file,
                        stoker_error *error) {
    size_t place = PNG_SIGNATURE_BYTES;
    png_chunk chunk;
    RETURN_IF_FAILED(take_chunk(encoded, &place, &chunk, error));
    RETURN_IF_FAILED(read_header(chunk, file, error));
    /* Pillow looks no further than the start of an animation's second frame. */
    bool in_first_frame = true;
    while (!png_chunk_is(chunk, "IEND")) {
        const png_chunk before = chunk;
        RETURN_IF_FAILED(workspace_check(space, error));
        RETURN_IF_FAILED(take_chunk(encoded, &place, &chunk, error));
        if (png_chunk_is(chunk, "IDAT")) {
            RETURN_IF_FAILED(note_data(file, chunk, before, error));
        } else if (png_chunk_is(chunk, "PLTE") && file->data_chunks == 0) {
            file->palette = chunk.data;
        } else if (png_chunk_is(chunk, "fcTL") && file->data_chunks > 0) {
            in_first_frame = false;
        } else if (in_first_frame) {
            png_metadata_note(&file->metadata, chunk);
        }
    }
    return check_complete(file, error);
}
