#include "engine/picture.h"

#include "codec/mode.h"

/* Hands a decoder's strips to the resizer if there is one, and otherwise collects them. */
typedef struct intake {
    row_sink sink;
    workspace *space;
    const resizer *resize;
    stoker_image collected;
} intake;

static stoker_status take_strip(row_sink *sink, const stoker_image *strip, int32_t top,
                                stoker_error *error) {
    const intake *const self = (intake *)sink;
    if (self->resize) {
        stopwatch_enter(&self->space->watch, STOKER_STAGE_TRANSFORM);
        resizer_push(self->resize, strip, top);
        stopwatch_enter(&self->space->watch, STOKER_STAGE_DECODE);
    } else {
        const stoker_image rows = image_rows(&self->collected, top, strip->shape.height);
        image_copy(strip, &rows);
    }
    return workspace_check(self->space, error);
}

stoker_status picture_decode(picture *self, rectangle region, const resizer *resize,
                             stoker_image collected, workspace *space, stoker_error *error) {
    intake taker = {{take_strip}, space, resize, collected};
    const stoker_stage left = stopwatch_enter(&space->watch, STOKER_STAGE_DECODE);
    const stoker_status status = decoder_read(&self->opened, region, &taker.sink, error);
    stopwatch_enter(&space->watch, left);
    return status;
}

stoker_status picture_hold(picture *self, rectangle region, workspace *space, stoker_error *error) {
    if (!self->opened.pixels.pixels) {
        stoker_image pixels;
        const stoker_shape shape = shape_resized(self->opened.shape, region.width, region.height);
        RETURN_IF_FAILED(image_allocate(&space->scratch, shape, &pixels, error));
        RETURN_IF_FAILED(picture_decode(self, region, NULL, pixels, space, error));
        self->opened.pixels = pixels;
        self->held = region;
    }
    return STOKER_OK;
}

/* Decodes the whole image into the cache, if there is room, and goes on from there. */
static stoker_status keep(picture *self, cache_place place, workspace *space, stoker_error *error) {
    cached_image *const kept = image_cache_reserve(place.cache, self->opened.shape);
    if (!kept) {
        return STOKER_OK;
    }
    const stoker_image pixels = image_dense(kept->pixels, kept->shape);
    stoker_status status = STOKER_OK;
    if (self->opened.pixels.pixels) {
        image_copy(&self->opened.pixels, &pixels);
    } else {
        status = picture_decode(self, shape_rectangle(kept->shape), NULL, pixels, space, error);
    }
    if (status != STOKER_OK) {
        image_cache_cancel(place.cache, kept);
        return status;
    }
    const cached_image *const published = image_cache_publish(place, kept);
    *self = picture_of(image_dense(published->pixels, published->shape));
    return STOKER_OK;
}

stoker_status image_align(stoker_image *image, arena *memory, stoker_error *error) {
    const stoker_image given = *image;
    if ((uintptr_t)given.pixels % dtype_size(given.shape.dtype) != 0) {
        RETURN_IF_FAILED(image_allocate(memory, given.shape, image, error));
        image_copy(&given, image);
    }
    return STOKER_OK;
}

static stoker_status open_pixels(picture *self, stored_value stored, stoker_mode mode,
                                 arena *memory, stoker_error *error) {
    const stoker_shape shape = mode_shape(stored.shape, mode);
    const bool has_mode = stored.shape.dtype <= STOKER_UINT16;
    if (shape.channels != stored.shape.channels && (!has_mode || stored.shape.channels > 4)) {
        return FAIL(error, STOKER_INVALID,
                    "only integer pixels of up to 4 channels have a mode; leave mode= out");
    }
    if (stored.shape.height < 1 || stored.shape.width < 1) {
        return FAIL(error, STOKER_BAD_SAMPLE, "it has no pixels");
    }
    stoker_image pixels = image_dense(stored.bytes.data, stored.shape);
    if (has_mode) {
        RETURN_IF_FAILED(mode_apply(&pixels, mode, memory, error));
    }
    RETURN_IF_FAILED(image_align(&pixels, memory, error));
    *self = picture_of(pixels);
    return STOKER_OK;
}

stoker_status picture_open(picture *self, picture_input input, stoker_decode_options options,
                           decoder *codecs, workspace *space, stoker_error *error) {
    if (input.stored.has_shape) {
        const stoker_mode mode = input.keep_channels ? STOKER_MODE_UNCHANGED : options.mode;
        return open_pixels(self, input.stored, mode, &space->scratch, error);
    }
    stopwatch_enter(&space->watch, STOKER_STAGE_DECODE);
    RETURN_IF_FAILED(decoder_open(codecs, input.stored.bytes, input.prepared, options, space,
                                  &self->opened, error));
    self->held = shape_rectangle(self->opened.shape);
    return input.place.cache ? keep(self, input.place, space, error) : STOKER_OK;
}
