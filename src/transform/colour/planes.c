#include "transform/colour/planes.h"

#include "kernel/wide.h"
#include "transform/colour/curve.h"

void plane_load(const stoker_image *image, int32_t row, int32_t channel, float *to) {
    const void *const from = image_row(image, row);
    const stoker_shape shape = image->shape;
    for (size_t x = 0; x < (size_t)shape.width; x++) {
        const size_t item = x * (size_t)shape.channels + (size_t)channel;
        to[x] = shape.dtype == STOKER_UINT16 ? (float)((const uint16_t *)from)[item]
                                             : ((const float *)from)[item];
    }
}

void plane_store(const float *from, const stoker_image *image, int32_t row, int32_t channel) {
    void *const to = image_row(image, row);
    const stoker_shape shape = image->shape;
    for (size_t x = 0; x < (size_t)shape.width; x++) {
        const size_t item = x * (size_t)shape.channels + (size_t)channel;
        if (shape.dtype == STOKER_UINT16) {
            ((uint16_t *)to)[item] = (uint16_t)clamp_to_white(from[x] + 0.5F, UINT16_MAX);
        } else {
            ((float *)to)[item] = from[x];
        }
    }
}

stoker_status image_rescale(stoker_image *image, stoker_dtype dtype, workspace *space,
                            stoker_error *error) {
    const stoker_image from = *image;
    if (from.shape.dtype == dtype) {
        return STOKER_OK;
    }
    stoker_shape shape = from.shape;
    shape.dtype = dtype;
    const size_t count = (size_t)shape.width * (size_t)shape.channels;
    float *const levels = arena_allocate(&space->scratch, count, sizeof *levels);
    if (!levels) {
        return FAIL_NO_MEMORY(error);
    }
    RETURN_IF_FAILED(image_allocate(&space->scratch, shape, image, error));
    /* Just short of the next level, so that each level of uint8 has an equal share. */
    const double white = dtype == STOKER_UINT8 ? LEVELS - 1e-3 : dtype_white(dtype);
    const float factor = (float)(white / dtype_white(from.shape.dtype));
    for (int32_t row = 0; row < shape.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        wide_load(image_row(&from, row), from.shape.dtype, count, levels);
        for (size_t item = 0; item < count; item++) {
            levels[item] *= factor;
        }
        wide_store(levels, count, dtype, image_row(image, row));
    }
    return STOKER_OK;
}

/* Whole rows if they fit, and otherwise pieces of one. */
static rectangle part_after(rectangle last, stoker_shape shape) {
    const bool ends_row = last.left + last.width == shape.width;
    const int32_t left = ends_row ? 0 : last.left + last.width;
    const int32_t top = ends_row ? last.top + last.height : last.top;
    /* A multiple of 8 rows is most often a whole number of vectors. */
    const int32_t fitting = STRIP_PIXELS / CLAMP(shape.width, 1, STRIP_PIXELS);
    const int32_t rows = fitting > 8 ? fitting / 8 * 8 : fitting;
    return (rectangle){left, top, MIN(shape.width - left, STRIP_PIXELS),
                       MIN(shape.height - top, rows)};
}

static colour_planes planes_in(uint8_t *memory, size_t count) {
    const size_t room = planes_room(count);
    return (colour_planes){{memory, memory + room, memory + 2 * room}, count};
}

bool strip_next(strip *self, const stoker_image *image) {
    self->part = part_after(self->part, image->shape);
    if (self->part.height == 0) {
        return false;
    }
    const size_t count = (size_t)self->part.width * (size_t)self->part.height;
    const stoker_image from = image_view(image, self->part);
    self->planes = planes_in(self->memory[0], count);
    self->spare = planes_in(self->memory[1], count);
    if (from.shape.channels == 3) {
        kernels_get()->split_planes(&from, self->memory[0]);
    } else {
        const stoker_image to = image_dense(self->memory[0], from.shape);
        image_copy(&from, &to);
    }
    for (size_t plane = 3; plane-- > 0;) {
        const uint8_t *const loaded =
            self->memory[0] + (from.shape.channels == 3 ? plane * count : 0);
        if (self->planes.levels[plane] != loaded) {
            memmove(self->planes.levels[plane], loaded, count);
        }
        memset(self->planes.levels[plane] + count, 0, planes_room(count) - count);
    }
    return true;
}

/* Stores its planes at its place in a dense image of 3 channels, or the first in one of 1. */
static void strip_store(const strip *self, const stoker_image *image) {
    const stoker_image to = image_view(image, self->part);
    if (to.shape.channels == 3) {
        /* A strip of a dense image has no gaps. */
        kernels_get()->colour.merge_planes(&self->planes, to.pixels);
    } else {
        memcpy(to.pixels, self->planes.levels[0], self->planes.count);
    }
}

static stoker_status recolour_bytes(const recolouring *change, const stoker_image *from,
                                    const stoker_image *to, workspace *space, stoker_error *error) {
    strip pixels;
    for (pixels.part = (rectangle){0}; strip_next(&pixels, from);) {
        RETURN_IF_FAILED(workspace_check(space, error));
        change->change_strip(change->numbers, &pixels);
        strip_store(&pixels, to);
    }
    return STOKER_OK;
}

static void recolour_row(const recolouring *change, float *planes, size_t width, float white) {
    for (size_t x = 0; x < width; x++) {
        const colour given = {
            {planes[x] / white, planes[width + x] / white, planes[2 * width + x] / white}};
        const colour made = change->change_colour(change->numbers, given);
        for (size_t plane = 0; plane < 3; plane++) {
            planes[plane * width + x] = made.levels[plane] * white;
        }
    }
}

static stoker_status recolour_wide(const recolouring *change, const stoker_image *from,
                                   const stoker_image *to, workspace *space, stoker_error *error) {
    const size_t width = (size_t)from->shape.width;
    float *const planes = arena_allocate(&space->scratch, width, 3 * sizeof *planes);
    if (!planes) {
        return FAIL_NO_MEMORY(error);
    }
    for (int32_t row = 0; row < from->shape.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        for (int32_t plane = 0; plane < 3; plane++) {
            plane_load(from, row, plane % from->shape.channels, planes + (size_t)plane * width);
        }
        recolour_row(change, planes, width, (float)dtype_white(from->shape.dtype));
        for (int32_t plane = 0; plane < to->shape.channels; plane++) {
            plane_store(planes + (size_t)plane * width, to, row, plane);
        }
    }
    return STOKER_OK;
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const stoker_image from = *image;
    const stoker_shape shape = shape_resized(self->to, given.width, given.height);
    RETURN_IF_FAILED(image_allocate(&space->scratch, shape, image, error));
    return (shape.dtype == STOKER_UINT8 ? recolour_bytes : recolour_wide)(self->parameters, &from,
                                                                          image, space, error);
}

static const step_type recolour_step = {.apply = apply};

stoker_status plan_recolour(plan *drawn, recolouring change, int32_t channels,
                            stoker_error *error) {
    stoker_shape to = drawn->shape;
    to.channels = channels;
    return plan_append_with(drawn, &recolour_step, to, &change, sizeof change, error);
}

stoker_status require_rgb(const plan *drawn, const char *name, stoker_error *error) {
    if (drawn->shape.channels != 3) {
        return FAIL(error, STOKER_INVALID, "%s needs an image of 3 channels, not %d", name,
                    drawn->shape.channels);
    }
    return STOKER_OK;
}

stoker_status require_grey_or_rgb(const plan *drawn, const char *name, stoker_error *error) {
    if (drawn->shape.channels != 1 && drawn->shape.channels != 3) {
        return FAIL(error, STOKER_INVALID, "%s needs an image of 1 or 3 channels, not %d", name,
                    drawn->shape.channels);
    }
    return STOKER_OK;
}
