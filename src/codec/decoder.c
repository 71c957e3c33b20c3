#include "codec/decoder.h"

#include "base/numbers.h"
#include "codec/bmp.h"
#include "codec/gif.h"
#include "codec/mode.h"
#include "codec/orientation.h"
#include "codec/png/png.h"
#include "codec/segmentation/segmentation.h"
#include "codec/webp.h"

#include <inttypes.h>

static const codec *const codecs[] = {&jpeg_codec, &png_codec, &webp_codec, &gif_codec, &bmp_codec};
_Static_assert(COUNT_OF(codecs) <= MOST_CODECS, "every codec needs a state");
enum { JPEG_STATE = 0 };

static stoker_status open_natively(decoder *self, opened_image *image, stoker_error *error) {
    if (holds_objects(image->job.options)) {
        image->format = &segmentation_codec;
        return image->format->open(&image->job, error);
    }
    for (size_t index = 0; index < COUNT_OF(codecs); index++) {
        if (codecs[index]->matches(image->job.encoded)) {
            image->format = codecs[index];
            image->job.state = &self->states[index];
            return image->format->open(&image->job, error);
        }
    }
    return FAIL(error, STOKER_UNSUPPORTED, "not an image of a format that is decoded natively");
}

static stoker_status open_by_hook(opened_image *image, stoker_error *error) {
    stoker_hook_call call = {
        .kind = STOKER_HOOK_DECODE, .encoded = image->job.encoded, .options = &image->job.options};
    RETURN_IF_FAILED(workspace_call_hook(image->job.space, &call, error));
    image->pixels = call.image;
    RETURN_IF_FAILED(
        mode_apply(&image->pixels, image->job.options.mode, &image->job.space->scratch, error));
    image->shape = image->pixels.shape;
    return STOKER_OK;
}

static stoker_decode_options with_defaults(stoker_decode_options options) {
    options.max_pixels = options.max_pixels ? options.max_pixels : STOKER_DEFAULT_MAX_PIXELS;
    options.max_scans = options.max_scans ? options.max_scans : STOKER_DEFAULT_MAX_SCANS;
    return options;
}

scan *decoder_prepare(decoder *self, stoker_bytes encoded, stoker_decode_options options,
                      entry_sources sources, arena *memory) {
    if (holds_objects(options) || !jpeg_codec.matches(encoded)) {
        return NULL;
    }
    return jpeg_prepare(&self->states[JPEG_STATE], encoded, with_defaults(options).max_pixels,
                        sources, memory);
}

void decoder_survey(decoder *self, arena *memory, const workspace *space) {
    jpeg_survey(self->states[JPEG_STATE], memory, space);
}

stoker_status decoder_open(decoder *self, stoker_bytes encoded, scan *prepared,
                           stoker_decode_options options, workspace *space, opened_image *image,
                           stoker_error *error) {
    if (encoded.size == 0) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the image file is empty");
    }
    options = with_defaults(options);
    *image = (opened_image){.job = {.encoded = encoded,
                                    .options = options,
                                    .space = space,
                                    .prepared = prepared,
                                    .reduction = 1,
                                    .orientation = 1}};
    const stoker_status status = open_natively(self, image, error);
    if (status == STOKER_UNSUPPORTED && space->hook.run) {
        return open_by_hook(image, error);
    }
    RETURN_IF_FAILED(status);

    const stoker_shape stored = image->job.shape;
    if ((uint64_t)stored.width * (uint64_t)stored.height > options.max_pixels) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "the image has %dx%d pixels, more than max_pixels=%" PRIu64, stored.width,
                    stored.height, options.max_pixels);
    }
    if (options.ignore_exif) {
        image->job.orientation = 1;
    }
    image->shape = orientation_shape(mode_shape(stored, options.mode), image->job.orientation);
    return STOKER_OK;
}

bool decoder_reduce(opened_image *image, int32_t factor, double *left_margin, double *top_margin) {
    if (image->format != &jpeg_codec || image->pixels.pixels) {
        return false;
    }
    const stoker_shape full = image->shape;
    const stoker_shape smaller =
        shape_resized(full, DIVIDE_UP(full.width, factor), DIVIDE_UP(full.height, factor));
    const int orientation = image->job.orientation;
    *left_margin =
        orientation_mirrors_across(orientation) ? smaller.width - (double)full.width / factor : 0;
    *top_margin =
        orientation_mirrors_down(orientation) ? smaller.height - (double)full.height / factor : 0;
    image->shape = smaller;
    image->job.reduction = factor;
    return true;
}

static stoker_status read_in_mode(opened_image *image, rectangle stored, row_sink *sink,
                                  stoker_error *error) {
    codec_job *const job = &image->job;
    const stoker_shape wanted = mode_shape(job->shape, job->options.mode);
    if (shape_equal(wanted, job->shape)) {
        return image->format->decode(job, stored, sink, error);
    }
    mode_sink converter;
    RETURN_IF_FAILED(mode_sink_init(&converter, shape_resized(wanted, stored.width, stored.height),
                                    sink, &job->space->scratch, error));
    return image->format->decode(job, stored, &converter.sink, error);
}

stoker_status decoder_read(opened_image *image, rectangle region, row_sink *sink,
                           stoker_error *error) {
    const int orientation = image->job.orientation;
    if (orientation == 1) {
        return read_in_mode(image, region, sink, error);
    }
    orientation_sink turner;
    const stoker_shape upright = shape_resized(image->shape, region.width, region.height);
    RETURN_IF_FAILED(
        orientation_sink_init(&turner, upright, orientation, &image->job.space->scratch, error));
    const rectangle stored = orientation_map_back(region, image->shape, orientation);
    RETURN_IF_FAILED(read_in_mode(image, stored, &turner.sink, error));
    return sink->push(sink, &turner.upright, 0, error);
}

void decoder_release(decoder *self) {
    for (size_t index = 0; index < COUNT_OF(codecs); index++) {
        if (self->states[index]) {
            codecs[index]->release(self->states[index]);
        }
    }
    *self = (decoder){0};
}
