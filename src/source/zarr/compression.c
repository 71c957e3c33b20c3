#include "source/zarr/compression.h"

#include "base/status.h"

#include <pthread.h>
#include <stdlib.h>

#if defined(STOKER_HAVE_ZSTD)
#include <zstd.h>
#include <zstd_errors.h>
#endif

#if defined(STOKER_HAVE_LIBDEFLATE)
#include <libdeflate.h>
#else
#define ZLIB_CONST
#include <zlib.h>
#endif

enum {
    USUAL_RATIO = 4,
    MOST_ZSTD_RATIO = 1 << 15, /* four bytes repeat one for a block of 128 KiB */
    MOST_DEFLATE_RATIO = 1032, /* two bits copy 258 bytes */
};

/* Each is made on first use. */
typedef struct contexts {
    struct ZSTD_DCtx_s *zstd_reader;
    struct ZSTD_CCtx_s *zstd_writer;
    struct libdeflate_decompressor *inflater;
} contexts;

static pthread_key_t contexts_key;
static bool has_key;

static void destroy_contexts(void *memory) {
    contexts *const own = memory;
#if defined(STOKER_HAVE_ZSTD)
    ZSTD_freeDCtx(own->zstd_reader);
    ZSTD_freeCCtx(own->zstd_writer);
#endif
#if defined(STOKER_HAVE_LIBDEFLATE)
    libdeflate_free_decompressor(own->inflater);
#endif
    free(own);
}

static void create_key(void) {
    has_key = pthread_key_create(&contexts_key, destroy_contexts) == 0;
}

/* NULL if memory is short. */
__attribute__((unused)) static contexts *own_contexts(void) {
    static pthread_once_t created = PTHREAD_ONCE_INIT;
    pthread_once(&created, create_key);
    if (!has_key) {
        return NULL;
    }
    contexts *own = pthread_getspecific(contexts_key);
    if (!own && (own = calloc(1, sizeof *own)) && pthread_setspecific(contexts_key, own) != 0) {
        free(own);
        return NULL;
    }
    return own;
}

#if defined(STOKER_HAVE_ZSTD)

bool stoker_has_zstd(void) {
    return true;
}

static stoker_status decompress_zstd(stoker_bytes packed, unpacking *to, stoker_error *error) {
    contexts *const own = own_contexts();
    if (!own || (!own->zstd_reader && !(own->zstd_reader = ZSTD_createDCtx()))) {
        return FAIL_NO_MEMORY(error);
    }
    to->size =
        ZSTD_decompressDCtx(own->zstd_reader, to->data, to->capacity, packed.data, packed.size);
    to->overflowed = ZSTD_getErrorCode(to->size) == ZSTD_error_dstSize_tooSmall;
    if (ZSTD_isError(to->size) && !to->overflowed) {
        return FAIL(error, STOKER_BAD_SAMPLE, "a chunk's zstd data is damaged (%s)",
                    ZSTD_getErrorName(to->size));
    }
    return STOKER_OK;
}

stoker_status compress_zstd(stoker_bytes plain, int32_t level, arena *memory, stoker_bytes *packed,
                            stoker_error *error) {
    contexts *const own = own_contexts();
    const size_t capacity = ZSTD_compressBound(plain.size);
    uint8_t *const data = arena_allocate(memory, capacity, 1);
    if (!data || !own || (!own->zstd_writer && !(own->zstd_writer = ZSTD_createCCtx()))) {
        return FAIL_NO_MEMORY(error);
    }
    *packed = (stoker_bytes){
        data, ZSTD_compressCCtx(own->zstd_writer, data, capacity, plain.data, plain.size, level)};
    return ZSTD_isError(packed->size) ? FAIL_NO_MEMORY(error) : STOKER_OK;
}

#else

bool stoker_has_zstd(void) {
    return false;
}

static stoker_status decompress_zstd(stoker_bytes packed, unpacking *to, stoker_error *error) {
    (void)packed, (void)to;
    return FAIL(error, STOKER_UNSUPPORTED, "Stoker was built without zstd");
}

stoker_status compress_zstd(stoker_bytes plain, int32_t level, arena *memory, stoker_bytes *packed,
                            stoker_error *error) {
    (void)level, (void)memory, (void)packed;
    return decompress_zstd(plain, NULL, error);
}

#endif

static stoker_status fail_to_inflate(stoker_error *error) {
    return FAIL(error, STOKER_BAD_SAMPLE, "a chunk's gzip or zlib data is damaged");
}

/* Takes one stream off the front of `packed`, and adds its bytes to those that `to` has. */
#if defined(STOKER_HAVE_LIBDEFLATE)

static stoker_status inflate_stream(bool gzip, stoker_bytes *packed, unpacking *to,
                                    stoker_error *error) {
    contexts *const own = own_contexts();
    if (!own || (!own->inflater && !(own->inflater = libdeflate_alloc_decompressor()))) {
        return FAIL_NO_MEMORY(error);
    }
    size_t taken = 0;
    size_t made = 0;
    const enum libdeflate_result result =
        (gzip ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex)(
            own->inflater, packed->data, packed->size, to->data + to->size, to->capacity - to->size,
            &taken, &made);
    *packed = (stoker_bytes){packed->data + taken, packed->size - taken};
    to->size += made;
    to->overflowed = result == LIBDEFLATE_INSUFFICIENT_SPACE;
    return result == LIBDEFLATE_SUCCESS || to->overflowed ? STOKER_OK : fail_to_inflate(error);
}

#else

static stoker_status inflate_stream(bool gzip, stoker_bytes *packed, unpacking *to,
                                    stoker_error *error) {
    enum { GZIP_HEADER = 16 };
    z_stream stream = {.next_in = packed->data,
                       .avail_in = (uInt)packed->size,
                       .next_out = to->data + to->size,
                       .avail_out = (uInt)(to->capacity - to->size)};
    if (inflateInit2(&stream, MAX_WBITS + (gzip ? GZIP_HEADER : 0)) != Z_OK) {
        return FAIL_NO_MEMORY(error);
    }
    const int result = inflate(&stream, Z_FINISH);
    *packed = (stoker_bytes){stream.next_in, stream.avail_in};
    to->size += stream.total_out;
    to->overflowed = result == Z_BUF_ERROR && stream.avail_in > 0;
    inflateEnd(&stream);
    return result == Z_STREAM_END || to->overflowed ? STOKER_OK : fail_to_inflate(error);
}

#endif

stoker_status decompress(stoker_codec codec, stoker_bytes packed, unpacking *to,
                         stoker_error *error) {
    if (codec == STOKER_CODEC_ZSTD) {
        return decompress_zstd(packed, to, error);
    }
    to->size = 0;
    do {
        RETURN_IF_FAILED(inflate_stream(codec == STOKER_CODEC_GZIP, &packed, to, error));
    } while (packed.size > 0 && !to->overflowed);
    return STOKER_OK;
}

uint64_t decompressed_size_bound(stoker_codec codec, stoker_bytes packed) {
    return (uint64_t)packed.size *
           (codec == STOKER_CODEC_ZSTD ? MOST_ZSTD_RATIO : MOST_DEFLATE_RATIO);
}

uint64_t decompressed_size_hint(stoker_codec codec, stoker_bytes packed) {
#if defined(STOKER_HAVE_ZSTD)
    if (codec == STOKER_CODEC_ZSTD) {
        const uint64_t stated = ZSTD_getFrameContentSize(packed.data, packed.size);
        if (stated != ZSTD_CONTENTSIZE_UNKNOWN && stated != ZSTD_CONTENTSIZE_ERROR) {
            return stated;
        }
    }
#endif
    (void)codec;
    return (uint64_t)packed.size * USUAL_RATIO;
}
