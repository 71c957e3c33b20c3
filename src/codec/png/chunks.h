/* The structure of a PNG file: its header, and where the other chunks lie. */
#ifndef STOKER_CODEC_PNG_CHUNKS_H
#define STOKER_CODEC_PNG_CHUNKS_H

#include "base/workspace.h"

enum { PNG_SIGNATURE_BYTES = 8 };

typedef struct png_chunk {
    const uint8_t *type; /* four letters, which the data and then the CRC follow */
    stoker_bytes data;
} png_chunk;

/* The last chunk of each kind that can name an orientation; a NULL type if there is none. */
typedef struct png_metadata {
    png_chunk exif;
    png_chunk exif_profile;
    png_chunk xmp;
} png_metadata;

/* Views the file's bytes. */
typedef struct png_file {
    int32_t width;
    int32_t height;
    int32_t depth;    /* bits a channel */
    int32_t channels; /* 1 with a palette */
    bool indexed;
    bool interlaced;
    stoker_bytes palette; /* up to PALETTE_ENTRIES of RGB */
    png_chunk first_data; /* the first IDAT; the rest follow it directly */
    size_t data_chunks;
    size_t data_bytes;
    png_metadata metadata;
} png_file;

/* Walks to IEND. It checks the CRC of every chunk but those of pixels, which it does not read. */
stoker_status png_parse(stoker_bytes encoded, const workspace *space, png_file *file,
                        stoker_error *error);

/* For a chunk that png_parse has walked past. */
png_chunk png_chunk_after(png_chunk chunk);

stoker_status png_chunk_verify(png_chunk chunk, stoker_error *error);

bool png_chunk_is(png_chunk chunk, const char *type);

static inline size_t png_row_bytes(const png_file *file, int32_t pixels) {
    return ((size_t)pixels * (size_t)(file->depth * file->channels) + 7) / 8;
}

#endif
