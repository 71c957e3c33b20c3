/* zstd, gzip and zlib on whole chunks. A thread keeps the libraries' contexts until it ends. */
#ifndef STOKER_SOURCE_ZARR_COMPRESSION_H
#define STOKER_SOURCE_ZARR_COMPRESSION_H

#include "base/arena.h"
#include "stoker.h"

typedef struct unpacking {
    uint8_t *data;
    size_t capacity;
    size_t size;
    bool overflowed; /* there is more than the capacity, and the rest means nothing */
} unpacking;

stoker_status decompress(stoker_codec codec, stoker_bytes packed, unpacking *to,
                         stoker_error *error);

/* The most that the codec can make of so few bytes. */
uint64_t decompressed_size_bound(stoker_codec codec, stoker_bytes packed);

/* A guess, which the data itself may have made. */
uint64_t decompressed_size_hint(stoker_codec codec, stoker_bytes packed);

stoker_status compress_zstd(stoker_bytes plain, int32_t level, arena *memory, stoker_bytes *packed,
                            stoker_error *error);

#endif
