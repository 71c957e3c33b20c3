#include "transform/resize.h"

#include "kernel/wide.h"
#include "transform/operation.h"

#include <math.h>

enum { STRIP_ROWS = 32 };

static resize_axis axis_across(const step *self) {
    return (resize_axis){self->resize.filter, self->from.width,  self->resize.across,
                         self->to.width,      self->needed.left, self->needed.width};
}

static resize_axis axis_down(const step *self) {
    return (resize_axis){self->resize.filter, self->from.height, self->resize.down,
                         self->to.height,     self->needed.top,  self->needed.height};
}

stoker_status resizer_start(resizer *self, const step *resize, rectangle given, arena *memory,
                            stoker_error *error) {
    const stoker_shape narrowed = shape_resized(resize->to, resize->needed.width, given.height);
    RETURN_IF_FAILED(weights_make(axis_across(resize), memory, &self->across, error));
    RETURN_IF_FAILED(weights_make(axis_down(resize), memory, &self->down, error));
    return image_allocate(memory, narrowed, &self->narrowed, error);
}

void resizer_push(const resizer *self, const stoker_image *strip, int32_t top) {
    const stoker_image rows = image_rows(&self->narrowed, top, strip->shape.height);
    if (strip->shape.dtype == STOKER_UINT8) {
        kernels_get()->filter_horizontal(&self->across, strip, &rows);
    } else {
        wide_filter_horizontal(&self->across, strip, &rows);
    }
}

stoker_status resizer_finish(const resizer *self, arena *memory, stoker_image *result,
                             stoker_error *error) {
    const stoker_shape shape =
        shape_resized(self->narrowed.shape, self->across.count, self->down.count);
    RETURN_IF_FAILED(image_allocate(memory, shape, result, error));
    if (shape.dtype == STOKER_UINT8) {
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

static stoker_status apply(const step *self, rectangle given, stoker_image *image, arena *memory,
                           stoker_error *error) {
    resizer whole;
    RETURN_IF_FAILED(resizer_start(&whole, self, given, memory, error));
    for (int32_t top = 0; top < given.height; top += STRIP_ROWS) {
        const int32_t end = MIN(top + STRIP_ROWS, given.height);
        const stoker_image strip = image_rows(image, top, end - top);
        prefetch_rows(image, end, MIN(end + STRIP_ROWS, given.height));
        resizer_push(&whole, &strip, top);
    }
    return resizer_finish(&whole, memory, image, error);
}

const step_type resize_step = {map_back, apply};

stoker_status plan_resize(plan *drawn, double width, double height, interpolation filter,
                          stoker_error *error) {
    const stoker_shape shape = drawn->shape;
    if (width > LONGEST_SIDE || height > LONGEST_SIDE) {
        return FAIL(error, STOKER_BAD_SAMPLE, "resizing %dx%d pixels gives a side of over %d",
                    shape.height, shape.width, LONGEST_SIDE);
    }
    const stoker_shape to = shape_resized(shape, (int32_t)MAX(width, 1), (int32_t)MAX(height, 1));
    if (!shape_equal(shape, to)) {
        step *const added = plan_append(drawn, STEP_RESIZE, to);
        added->resize.filter = filter;
        added->resize.across = (extent){0, shape.width};
        added->resize.down = (extent){0, shape.height};
    }
    return STOKER_OK;
}

static stoker_status draw_exact(const stoker_operation *operation, random_stream *random,
                                plan *drawn, stoker_error *error) {
    (void)random;
    return plan_resize(drawn, operation->arguments[1], operation->arguments[0],
                       (interpolation)operation_integer(operation, 2), error);
}

static stoker_status draw_shorter(const stoker_operation *operation, random_stream *random,
                                  plan *drawn, stoker_error *error) {
    (void)random;
    const bool tall = drawn->shape.width <= drawn->shape.height;
    const double shorter = tall ? drawn->shape.width : drawn->shape.height;
    const double longer = tall ? drawn->shape.height : drawn->shape.width;
    const double limit = operation->arguments[1];
    double new_shorter = operation->arguments[0];
    double new_longer = floor(new_shorter * longer / shorter);
    if (new_shorter == 0) {
        new_shorter = floor(limit * shorter / longer);
        new_longer = limit;
    } else if (limit > 0 && new_longer > limit) {
        new_shorter = floor(limit * new_shorter / new_longer);
        new_longer = limit;
    }
    return plan_resize(drawn, tall ? new_shorter : new_longer, tall ? new_longer : new_shorter,
                       (interpolation)operation_integer(operation, 2), error);
}

/* Arguments: height, width, filter. */
const operation_type resize_operation = {"resize", "ssi", draw_exact};

/* Arguments: the shorter side or 0, the most for the longer side or 0, filter. */
const operation_type resize_shorter_operation = {"resize_shorter", "zzi", draw_shorter};
