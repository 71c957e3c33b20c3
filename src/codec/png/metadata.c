#include "codec/png/metadata.h"

#include "base/numbers.h"
#include "codec/orientation.h"
#include "codec/png/inflate.h"

/* Pillow's limit on one compressed text. No more of it is inflated, whatever it holds. */
enum { LONGEST_TEXT = 1 << 20 };

static bool has_keyword(png_chunk chunk, const char *keyword) {
    const size_t size = strlen(keyword) + 1;
    return chunk.data.size >= size && memcmp(chunk.data.data, keyword, size) == 0;
}

void png_metadata_note(png_metadata *found, png_chunk chunk) {
    const bool plain = png_chunk_is(chunk, "tEXt");
    const bool text = plain || png_chunk_is(chunk, "zTXt") || png_chunk_is(chunk, "iTXt");
    if (png_chunk_is(chunk, "eXIf") || (plain && has_keyword(chunk, "exif"))) {
        found->exif = chunk;
    } else if (text && has_keyword(chunk, "Raw profile type exif")) {
        found->exif_profile = chunk;
    } else if (text && has_keyword(chunk, "XML:com.adobe.xmp")) {
        found->xmp = chunk;
    }
}

static stoker_bytes skip(stoker_bytes bytes, size_t count) {
    count = MIN(count, bytes.size);
    return (stoker_bytes){bytes.data + count, bytes.size - count};
}

static stoker_bytes skip_past(stoker_bytes bytes, char end) {
    const uint8_t *const found = memchr(bytes.data, end, bytes.size);
    return skip(bytes, found ? (size_t)(found - bytes.data) + 1 : bytes.size);
}

static stoker_status inflate_text(stoker_bytes packed, arena *memory, stoker_bytes *text,
                                  stoker_error *error) {
    uint8_t *const room = arena_allocate(memory, LONGEST_TEXT, 1);
    if (!room) {
        return FAIL_NO_MEMORY(error);
    }
    z_stream stream;
    RETURN_IF_FAILED(png_zlib_start(&stream, memory, error));
    stream.next_in = packed.data;
    stream.avail_in = (uInt)packed.size;
    stream.next_out = room;
    stream.avail_out = LONGEST_TEXT;
    const int result = inflate(&stream, Z_FINISH);
    *text = (stoker_bytes){room, result == Z_DATA_ERROR ? 0 : stream.total_out};
    return result == Z_MEM_ERROR ? FAIL_NO_MEMORY(error) : STOKER_OK;
}

static stoker_status read_contents(png_chunk chunk, arena *memory, stoker_bytes *contents,
                                   stoker_error *error) {
    *contents = png_chunk_is(chunk, "eXIf") ? chunk.data : skip_past(chunk.data, '\0');
    if (png_chunk_is(chunk, "zTXt")) {
        return inflate_text(skip(*contents, 1), memory, contents, error);
    }
    if (png_chunk_is(chunk, "iTXt")) {
        /* A flag and a method of compression, then a language and a translated keyword. */
        const bool compressed = contents->size > 0 && contents->data[0];
        *contents = skip_past(skip_past(skip(*contents, 2), '\0'), '\0');
        if (compressed) {
            return inflate_text(*contents, memory, contents, error);
        }
    }
    return STOKER_OK;
}

static int hexadecimal_digit(uint8_t letter) {
    if (letter >= '0' && letter <= '9') {
        return letter - '0';
    }
    if (letter >= 'A' && letter <= 'F') {
        return letter - 'A' + 10;
    }
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

/* ImageMagick's form: an empty line, a name, a length, and then lines of hexadecimal. */
static stoker_status decode_profile(stoker_bytes text, arena *memory, stoker_bytes *exif,
                                    stoker_error *error) {
    text = skip_past(skip_past(skip_past(text, '\n'), '\n'), '\n');
    text.size = MIN(text.size, LONGEST_TEXT);
    uint8_t *const bytes = arena_allocate(memory, text.size / 2 + 1, 1);
    if (!bytes) {
        return FAIL_NO_MEMORY(error);
    }
    size_t digits = 0;
    for (size_t index = 0; index < text.size; index++) {
        const int digit = hexadecimal_digit(text.data[index]);
        if (digit >= 0) {
            bytes[digits / 2] = (uint8_t)(digits % 2 ? bytes[digits / 2] | digit : digit << 4);
            digits++;
        }
    }
    *exif = (stoker_bytes){bytes, digits / 2};
    return STOKER_OK;
}

stoker_status png_metadata_orientation(const png_metadata *found, arena *memory, int *orientation,
                                       stoker_error *error) {
    stoker_bytes contents = {0};
    if (found->exif.type) {
        RETURN_IF_FAILED(read_contents(found->exif, memory, &contents, error));
    } else if (found->exif_profile.type) {
        RETURN_IF_FAILED(read_contents(found->exif_profile, memory, &contents, error));
        RETURN_IF_FAILED(decode_profile(contents, memory, &contents, error));
    }
    int named = orientation_from_exif(contents);
    if (!named && found->xmp.type) {
        RETURN_IF_FAILED(read_contents(found->xmp, memory, &contents, error));
        named = orientation_from_xmp(contents);
    }
    *orientation = MAX(named, 1);
    return STOKER_OK;
}
