/* Encoding many images at once. */
#include "base/buffer.h"
#include "base/status.h"
#include "base/team.h"
#include "codec/jpeg/writer.h"
#include "codec/png/writer.h"

#include <stdlib.h>

enum { PNG_MOST_CHANNELS = 4, BEST_QUALITY = 100 };

/* One thread's tools, on cache lines of their own. */
typedef struct desk {
    _Alignas(CACHE_LINE) arena scratch;
    png_writer png;
} desk;

typedef struct encoding {
    const stoker_strided_image *images;
    const stoker_encode_options *options;
    stoker_buffer **files;
    desk *desks;
} encoding;

static stoker_status check_png(stoker_shape shape, stoker_error *error) {
    if (shape.dtype != STOKER_UINT8 && shape.dtype != STOKER_UINT16) {
        return FAIL(error, STOKER_INVALID, "a PNG holds uint8 or uint16");
    }
    if (shape.channels < 1 || shape.channels > PNG_MOST_CHANNELS) {
        return FAIL(error, STOKER_INVALID,
                    "a PNG has 1 to 4 channels, not %d; the axes must be height, width, channels",
                    shape.channels);
    }
    return STOKER_OK;
}

static stoker_status check_jpeg(stoker_shape shape, int32_t quality, stoker_error *error) {
    if (quality < 1 || quality > BEST_QUALITY) {
        return FAIL(error, STOKER_INVALID, "quality must be from 1 to 100, not %d", quality);
    }
    if (shape.dtype != STOKER_UINT8) {
        return FAIL(error, STOKER_INVALID, "a JPEG holds only uint8; a PNG holds uint16 too");
    }
    if (shape.channels != 1 && shape.channels != 3) {
        return FAIL(error, STOKER_INVALID,
                    "a JPEG has 1 or 3 channels, not %d; the axes must be height, width, "
                    "channels, and alpha needs a PNG",
                    shape.channels);
    }
    if (MAX(shape.height, shape.width) > JPEG_LONGEST_SIDE) {
        return FAIL(error, STOKER_INVALID, "a JPEG's sides are at most %d, not %dx%d; use a PNG",
                    JPEG_LONGEST_SIDE, shape.width, shape.height);
    }
    return STOKER_OK;
}

static stoker_status check(stoker_shape shape, const stoker_encode_options *options,
                           stoker_error *error) {
    if (shape.height < 1 || shape.width < 1) {
        return FAIL(error, STOKER_INVALID, "an image of %dx%d has no pixels to encode", shape.width,
                    shape.height);
    }
    RETURN_IF_FAILED(options->format == STOKER_FORMAT_JPEG
                         ? check_jpeg(shape, options->quality, error)
                         : check_png(shape, error));
    if ((uint64_t)shape.height * (uint64_t)shape.width > STOKER_DEFAULT_MAX_PIXELS ||
        shape_bytes(shape) > STOKER_ENCODE_MAX_BYTES) {
        return FAIL(error, STOKER_INVALID,
                    "an image of %dx%d is over the limits for encoding, of 2^28 pixels and 1 GiB; "
                    "cut it into tiles",
                    shape.width, shape.height);
    }
    return STOKER_OK;
}

static stoker_status encode_one(void *context, size_t part, size_t seat, stoker_error *error) {
    const encoding *const job = context;
    const stoker_strided_image *const image = &job->images[part];
    desk *const own = &job->desks[seat];
    stoker_bytes file;
    arena_reset(&own->scratch);
    RETURN_IF_FAILED(job->options->format == STOKER_FORMAT_JPEG
                         ? jpeg_write(image, job->options->quality, &own->scratch, &file, error)
                         : png_write(&own->png, image, &own->scratch, &file, error));
    job->files[part] = buffer_create(file.size);
    if (!job->files[part]) {
        return FAIL_NO_MEMORY(error);
    }
    memcpy(stoker_buffer_data(job->files[part]), file.data, file.size);
    return STOKER_OK;
}

static stoker_status encode_all(encoding job, size_t count, stoker_error *error) {
    const size_t threads = MAX(1, MIN(MIN(job.options->threads, count), TEAM_MOST_THREADS));
    job.desks = aligned_alloc(CACHE_LINE, threads * sizeof(desk));
    if (!job.desks) {
        return FAIL_NO_MEMORY(error);
    }
    memset(job.desks, 0, threads * sizeof(desk));
    const stoker_status status = team_run(threads, count, encode_one, &job, error);
    for (size_t seat = 0; seat < threads; seat++) {
        arena_release(&job.desks[seat].scratch);
        png_writer_release(&job.desks[seat].png);
    }
    free(job.desks);
    return status;
}

stoker_status stoker_encode(const stoker_strided_image *images, size_t count,
                            const stoker_encode_options *options, stoker_buffer **files,
                            stoker_error *error) {
    for (size_t index = 0; index < count; index++) {
        files[index] = NULL;
    }
    for (size_t index = 0; index < count; index++) {
        RETURN_IF_FAILED(check(images[index].shape, options, error));
    }
    const stoker_status status = encode_all((encoding){images, options, files, NULL}, count, error);
    for (size_t index = 0; status != STOKER_OK && index < count; index++) {
        stoker_buffer_release(files[index]);
        files[index] = NULL;
    }
    return status;
}
