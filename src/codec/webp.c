#include "codec/webp.h"

#include "base/numbers.h"

/* "RIFF", the size of all that follows, and "WEBP". */
enum { RIFF_SIZE_AT = 4, RIFF_COUNTED_FROM = 8, RIFF_HEADER = 12 };

static bool matches(stoker_bytes encoded) {
    return encoded.size >= RIFF_HEADER && memcmp(encoded.data, "RIFF", 4) == 0 &&
           memcmp(encoded.data + RIFF_COUNTED_FROM, "WEBP", 4) == 0;
}

static stoker_status check_length(stoker_bytes encoded, stoker_error *error) {
    const size_t stated = RIFF_COUNTED_FROM + (size_t)load_le32(encoded.data + RIFF_SIZE_AT);
    if (encoded.size < stated) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the WebP ends early, after %zu of %zu bytes",
                    encoded.size, stated);
    }
    return STOKER_OK;
}

#ifdef STOKER_HAVE_WEBP

#include "codec/orientation.h"
#include "codec/strips.h"

#include <errno.h>
#include <stdlib.h>
#include <webp/decode.h>
#include <webp/demux.h>

/* A larger image is fed to libwebp in as many parts, with a check for cancelling between them. */
enum { PIXELS_AT_ONCE = 1 << 22 };
/* What libwebp allocates for an ordinary file stays well below these. */
enum { MOST_BYTES_A_PIXEL = 8, MOST_TABLE_BYTES = 32 << 20 };

/* The only frame, or an animation's first. */
typedef struct frame {
    stoker_bytes data;
    rectangle place; /* on the canvas */
} frame;

static stoker_status explain(VP8StatusCode code, stoker_error *error) {
    switch (code) {
    case VP8_STATUS_OK:
        return STOKER_OK;
    case VP8_STATUS_OUT_OF_MEMORY:
        return FAIL_NO_MEMORY(error);
    case VP8_STATUS_SUSPENDED:
    case VP8_STATUS_NOT_ENOUGH_DATA:
        return FAIL(error, STOKER_BAD_SAMPLE, "the WebP's pixel data ends early");
    case VP8_STATUS_UNSUPPORTED_FEATURE:
        return FAIL(error, STOKER_BAD_SAMPLE, "the WebP uses a feature that libwebp lacks");
    default:
        return FAIL(error, STOKER_BAD_SAMPLE, "the WebP is damaged: its bitstream is invalid");
    }
}

/* Empty if there is none. It views the file, so it outlives the demuxer. */
static stoker_bytes find_chunk(const WebPDemuxer *container, const char *type) {
    WebPChunkIterator found;
    if (!WebPDemuxGetChunk(container, type, 1, &found)) {
        return (stoker_bytes){0};
    }
    const stoker_bytes contents = {found.chunk.bytes, found.chunk.size};
    WebPDemuxReleaseChunkIterator(&found);
    return contents;
}

static int find_orientation(const WebPDemuxer *container) {
    const int from_exif = orientation_from_exif(find_chunk(container, "EXIF"));
    const int named = from_exif ? from_exif : orientation_from_xmp(find_chunk(container, "XMP "));
    return MAX(named, 1);
}

static stoker_status read_container(codec_job *job, frame *first, stoker_error *error) {
    WebPDemuxer *const container = WebPDemux(&(WebPData){job->encoded.data, job->encoded.size});
    WebPIterator found;
    if (!container || !WebPDemuxGetFrame(container, 1, &found)) {
        WebPDemuxDelete(container);
        return FAIL(error, STOKER_BAD_SAMPLE, "the WebP is damaged: its chunks are invalid");
    }
    *first = (frame){{found.fragment.bytes, found.fragment.size},
                     {found.x_offset, found.y_offset, found.width, found.height}};
    job->shape.width = (int32_t)WebPDemuxGetI(container, WEBP_FF_CANVAS_WIDTH);
    job->shape.height = (int32_t)WebPDemuxGetI(container, WEBP_FF_CANVAS_HEIGHT);
    job->orientation = find_orientation(container);
    WebPDemuxReleaseIterator(&found);
    WebPDemuxDelete(container);
    return STOKER_OK;
}

static stoker_status try_opening(codec_job *job, stoker_error *error) {
    RETURN_IF_FAILED(check_length(job->encoded, error));
    if (!*job->state) {
        *job->state = malloc(sizeof(frame));
    }
    if (!*job->state) {
        return FAIL_NO_MEMORY(error);
    }
    WebPBitstreamFeatures features;
    RETURN_IF_FAILED(
        explain(WebPGetFeatures(job->encoded.data, job->encoded.size, &features), error));
    const bool alpha = features.has_alpha && job->options.mode == STOKER_MODE_UNCHANGED;
    job->shape = (stoker_shape){.channels = alpha ? 4 : 3, .dtype = STOKER_UINT8};
    return read_container(job, *job->state, error);
}

static stoker_status decode_in_parts(stoker_bytes data, size_t parts, WebPDecoderConfig *config,
                                     const workspace *space, stoker_error *error) {
    WebPIDecoder *const incremental = WebPIDecode(NULL, 0, config);
    VP8StatusCode code = incremental ? VP8_STATUS_SUSPENDED : VP8_STATUS_OUT_OF_MEMORY;
    stoker_status status = STOKER_OK;
    for (size_t part = 1; part <= parts && code == VP8_STATUS_SUSPENDED && !status; part++) {
        code = WebPIUpdate(incremental, data.data, DIVIDE_UP(data.size * part, parts));
        status = workspace_check(space, error);
    }
    WebPIDelete(incremental);
    return status == STOKER_OK ? explain(code, error) : status;
}

static stoker_status decode_frame(stoker_bytes data, const stoker_image *to, const workspace *space,
                                  stoker_error *error) {
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config)) {
        return FAIL(error, STOKER_INVALID, "libwebp is not the version that Stoker was built for");
    }
    const stoker_shape shape = to->shape;
    const size_t size = (size_t)to->stride * (size_t)(shape.height - 1) + shape_row_bytes(shape);
    config.output.colorspace = shape.channels == 4 ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = (WebPRGBABuffer){to->pixels, (int)to->stride, size};
    const size_t parts = DIVIDE_UP((size_t)shape.width * (size_t)shape.height, PIXELS_AT_ONCE);
    if (parts > 1) {
        return decode_in_parts(data, parts, &config, space, error);
    }
    return explain(WebPDecode(data.data, data.size, &config), error);
}

/* libwebp reports some failed allocations as damage, which could be skipped. errno only hints at
 * those, since a malloc that succeeds may set it too. So a call that it casts doubt on is repeated,
 * and a second failure counts as damage if there is plainly room for so many bytes. */
static bool is_in_doubt(stoker_status status) {
    return status == STOKER_BAD_SAMPLE && errno == ENOMEM;
}

static stoker_status settle(stoker_status repeated, size_t bytes, stoker_error *error) {
    if (!is_in_doubt(repeated)) {
        return repeated;
    }
    void *volatile const room = malloc(bytes + MOST_TABLE_BYTES);
    const bool found = room != NULL;
    free(room);
    return found ? repeated : FAIL_NO_MEMORY(error);
}

static stoker_status open_webp(codec_job *job, stoker_error *error) {
    errno = 0;
    const stoker_status status = try_opening(job, error);
    return is_in_doubt(status) ? settle(try_opening(job, error), job->encoded.size, error) : status;
}

static stoker_status decode_surely(stoker_bytes data, const stoker_image *to,
                                   const workspace *space, stoker_error *error) {
    const size_t bytes = MOST_BYTES_A_PIXEL * (size_t)to->shape.width * (size_t)to->shape.height;
    errno = 0;
    const stoker_status status = decode_frame(data, to, space, error);
    return is_in_doubt(status) ? settle(decode_frame(data, to, space, error), bytes, error)
                               : status;
}

/* libwebp can crop, but then it upsamples the crop's edges differently, and stops at its last row
 * without seeing damage below. */
static stoker_status decode(codec_job *job, rectangle region, row_sink *sink, stoker_error *error) {
    const frame *const first = *job->state;
    stoker_image canvas;
    RETURN_IF_FAILED(image_allocate(&job->space->scratch, job->shape, &canvas, error));
    /* The demuxer has checked that the frame lies on the canvas, which starts transparent. */
    const stoker_image covered = image_view(&canvas, first->place);
    if (!shape_equal(covered.shape, canvas.shape)) {
        memset(canvas.pixels, 0, shape_bytes(canvas.shape));
    }
    RETURN_IF_FAILED(decode_surely(first->data, &covered, job->space, error));
    const stoker_image wanted = image_view(&canvas, region);
    return push_in_strips(sink, &wanted, error);
}

const codec webp_codec = {.matches = matches, .open = open_webp, .decode = decode, .release = free};

#else

static stoker_status open_webp(codec_job *job, stoker_error *error) {
    RETURN_IF_FAILED(check_length(job->encoded, error));
    return FAIL(error, STOKER_UNSUPPORTED, "Stoker was built without libwebp");
}

const codec webp_codec = {.matches = matches, .open = open_webp};

#endif
