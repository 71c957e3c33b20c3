#include "transform/resize.h"

#include "kernel/wide.h"
#include "transform/convert.h"
#include "transform/operation.h"

enum { STRIP_ROWS = 32 };

static resize_axis axis_across(const step *self) {
    return (resize_axis){self->filter,   self->from.width,  self->resize.across,
                         self->to.width, self->needed.left, self->needed.width};
}

static resize_axis axis_down(const step *self) {
    return (resize_axis){self->filter,    self->from.height, self->resize.down,
                         self->to.height, self->needed.top,  self->needed.height};
}

stoker_status resize_weights(const step *resize, arena *memory, filter_axis *across,
                             filter_axis *down, stoker_error *error) {
    RETURN_IF_FAILED(weights_make(axis_across(resize), memory, across, error));
    return weights_make(axis_down(resize), memory, down, error);
}

stoker_status resizer_start(resizer *self, const step *resize, rectangle given, arena *memory,
                            stoker_error *error) {
    const stoker_shape narrowed = shape_resized(resize->to, resize->needed.width, given.height);
    self->nearest = resize->filter == INTERPOLATION_NEAREST;
    RETURN_IF_FAILED(resize_weights(resize, memory, &self->across, &self->down, error));
    return image_allocate(memory, narrowed, &self->narrowed, error);
}

ALWAYS_INLINE void pick_sized(const filter_axis *axis, const stoker_image *from,
                              const stoker_image *to, size_t size) {
    for (int32_t row = 0; row < from->shape.height; row++) {
        const uint8_t *const source = image_row(from, row);
        uint8_t *const target = image_row(to, row);
        for (int32_t x = 0; x < axis->count; x++) {
            memcpy(target + (size_t)x * size, source + (size_t)axis->first[x] * size, size);
        }
    }
}

static void pick_columns(const filter_axis *axis, const stoker_image *from,
                         const stoker_image *to) {
    const size_t size = shape_pixel_bytes(from->shape);
    if (size == 2) {
        pick_sized(axis, from, to, 2);
    } else if (size == 4) {
        pick_sized(axis, from, to, 4);
    } else {
        pick_sized(axis, from, to, size);
    }
}

void resizer_push(const resizer *self, const stoker_image *strip, int32_t top) {
    const stoker_image rows = image_rows(&self->narrowed, top, strip->shape.height);
    if (strip->shape.dtype == STOKER_UINT8) {
        kernels_get()->filter_horizontal(&self->across, strip, &rows);
    } else if (self->nearest) {
        pick_columns(&self->across, strip, &rows);
    } else {
        wide_filter_horizontal(&self->across, strip, &rows);
    }
}

stoker_status resizer_finish(const resizer *self, arena *memory, stoker_image *result,
                             stoker_error *error) {
    const stoker_shape shape =
        shape_resized(self->narrowed.shape, self->across.count, self->down.count);
    RETURN_IF_FAILED(image_allocate(memory, shape, result, error));
    if (self->nearest) {
        for (int32_t row = 0; row < shape.height; row++) {
            memcpy(image_row(result, row), image_row(&self->narrowed, self->down.first[row]),
                   shape_row_bytes(shape));
        }
    } else if (shape.dtype == STOKER_UINT8) {
        kernels_get()->filter_vertical(&self->down, &self->narrowed, result);
    } else {
        wide_filter_vertical(&self->down, &self->narrowed, result);
    }
    return STOKER_OK;
}

static rectangle map_back(const step *self) {
    rectangle part;
    weights_span(axis_across(self), &part.left, &part.width);
    weights_span(axis_down(self), &part.top, &part.height);
    return part;
}

/* The filter goes down a strip's columns, which the CPU's own prefetcher does not foresee. */
static void prefetch_rows(const stoker_image *image, int32_t top, int32_t end) {
    for (int32_t row = top; row < end; row++) {
        for (size_t byte = 0; byte < shape_row_bytes(image->shape); byte += CACHE_LINE) {
            __builtin_prefetch(image_row(image, row) + byte, 0, 2);
        }
    }
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    arena *const memory = &space->scratch;
    resizer whole;
    RETURN_IF_FAILED(resizer_start(&whole, self, given, memory, error));
    for (int32_t top = 0; top < given.height; top += STRIP_ROWS) {
        const int32_t end = MIN(top + STRIP_ROWS, given.height);
        const stoker_image strip = image_rows(image, top, end - top);
        RETURN_IF_FAILED(workspace_check(space, error));
        prefetch_rows(image, end, MIN(end + STRIP_ROWS, given.height));
        resizer_push(&whole, &strip, top);
    }
    return resizer_finish(&whole, memory, image, error);
}

static stoker_status map_points(const step *self, point *points, size_t count, workspace *space,
                                stoker_error *error) {
    (void)space;
    (void)error;
    for (size_t index = 0; index < count; index++) {
        points[index].x = points[index].x * self->to.width / self->from.width;
        points[index].y = points[index].y * self->to.height / self->from.height;
    }
    return STOKER_OK;
}

const step_type resize_step = {.map_back = map_back, .apply = apply, .map_points = map_points};

static void append_resize(plan *drawn, int32_t width, int32_t height, interpolation filter) {
    const stoker_shape from = drawn->shape;
    step *const added = plan_append(drawn, &resize_step, shape_resized(from, width, height));
    added->filter = filter;
    added->resize.across = (extent){0, from.width};
    added->resize.down = (extent){0, from.height};
}

/* Pillow 13 does if the image loses over twice as many rows as columns. */
static bool takes_vertical_pass_first(const plan *drawn, stoker_shape to, interpolation filter) {
    const int32_t lost_rows = drawn->shape.height - to.height;
    const int32_t lost_columns = drawn->shape.width - to.width;
    return drawn->imitating == IMITATING_PILLOW_13 && filter != INTERPOLATION_NEAREST &&
           lost_columns != 0 && lost_rows > MAX(0, 2 * lost_columns);
}

stoker_status plan_resize(plan *drawn, double width, double height, interpolation filter,
                          stoker_error *error) {
    const stoker_shape shape = drawn->shape;
    if (width > LONGEST_SIDE || height > LONGEST_SIDE) {
        return FAIL(error, STOKER_BAD_SAMPLE, "resizing %dx%d pixels gives a side of over %d",
                    shape.height, shape.width, LONGEST_SIDE);
    }
    const stoker_shape to = shape_resized(shape, (int32_t)MAX(width, 1), (int32_t)MAX(height, 1));
    if (shape_equal(shape, to)) {
        return STOKER_OK;
    }
    /* v1 resizes a tensor as floats, so what overshoots is not clipped between the passes. */
    if (drawn->imitating == IMITATING_V1 && plan_imitates_byte_tensor(drawn) &&
        filter == INTERPOLATION_BICUBIC) {
        plan_convert(drawn, STOKER_FLOAT32, SCALING_MULTIPLY);
    }
    if (takes_vertical_pass_first(drawn, to, filter)) {
        append_resize(drawn, shape.width, to.height, filter);
    }
    append_resize(drawn, to.width, to.height, filter);
    plan_convert(drawn, shape.dtype, SCALING_MULTIPLY);
    return STOKER_OK;
}

static stoker_status draw_exact(const stoker_operation *operation, random_stream *random,
                                plan *drawn, stoker_error *error) {
    (void)random;
    return plan_resize(drawn, operation->arguments[1], operation->arguments[0],
                       (interpolation)operation_integer(operation, 2), error);
}

/* Arguments: height, width, filter. */
const operation_type resize_operation = {"resize", "ssi", draw_exact};
