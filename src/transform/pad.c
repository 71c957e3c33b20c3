#include "transform/operation.h"

int32_t pad_source(int32_t place, int32_t side, pad_mode mode) {
    if (place >= 0 && place < side) {
        return place;
    }
    if (mode == PAD_CONSTANT) {
        return PAD_OUTSIDE;
    }
    if (mode == PAD_EDGE || side == 1) {
        return CLAMP(place, 0, side - 1);
    }
    const int32_t period = mode == PAD_REFLECT ? 2 * side - 2 : 2 * side;
    const int32_t phase = (place % period + period) % period;
    return phase < side ? phase : period - phase - (mode == PAD_SYMMETRIC);
}

/* The inputs that `count` places show; one arbitrary input if they show none. */
static void span_of(int32_t start, int32_t count, int32_t side, pad_mode mode, int32_t *first,
                    int32_t *length) {
    int32_t lowest = CLAMP(start, 0, side - 1);
    int32_t highest = CLAMP(start + count - 1, 0, side - 1);
    if (mode == PAD_REFLECT || mode == PAD_SYMMETRIC) {
        for (int32_t place = start; place < start + count; place++) {
            const int32_t source = pad_source(place, side, mode);
            lowest = MIN(lowest, source);
            highest = MAX(highest, source);
        }
    }
    *first = lowest;
    *length = highest - lowest + 1;
}

static rectangle map_back(const step *self) {
    rectangle part;
    span_of(self->needed.left - self->pad.left, self->needed.width, self->from.width,
            self->pad.mode, &part.left, &part.width);
    span_of(self->needed.top - self->pad.top, self->needed.height, self->from.height,
            self->pad.mode, &part.top, &part.height);
    return part;
}

static void pad_row(const step *self, rectangle given, const uint8_t *from, const uint8_t *blank,
                    uint8_t *to) {
    const size_t size = shape_pixel_bytes(self->to);
    const int32_t start = self->needed.left - self->pad.left;
    for (int32_t x = 0, count; x < self->needed.width; x += count) {
        const int32_t place = start + x;
        const int32_t source = pad_source(place, self->from.width, self->pad.mode);
        const int32_t left = self->needed.width - x;
        if (source == PAD_OUTSIDE) {
            count = place < 0 ? MIN(-place, left) : left;
        } else {
            count = source == place ? MIN(self->from.width - place, left) : 1;
        }
        const uint8_t *const pixels =
            source == PAD_OUTSIDE ? blank : from + (size_t)(source - given.left) * size;
        memcpy(to + (size_t)x * size, pixels, (size_t)count * size);
    }
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    arena *const memory = &space->scratch;
    const stoker_image from = *image;
    const stoker_shape shape = shape_resized(self->to, self->needed.width, self->needed.height);
    const rectangle inner = {self->pad.left, self->pad.top, self->from.width, self->from.height};
    const rectangle shown = rectangle_overlap(inner, self->needed);
    if (shown.width == shape.width && shown.height == shape.height) {
        return STOKER_OK;
    }
    stoker_image blank;
    RETURN_IF_FAILED(image_of_colour(self->fill, shape, memory, &blank, error));
    RETURN_IF_FAILED(image_allocate(memory, shape, image, error));
    for (int32_t row = 0; row < shape.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        const int32_t place = self->needed.top + row - self->pad.top;
        const int32_t source = pad_source(place, self->from.height, self->pad.mode);
        if (source == PAD_OUTSIDE) {
            memcpy(image_row(image, row), blank.pixels, shape_row_bytes(shape));
        } else {
            pad_row(self, given, image_row(&from, source - given.top), blank.pixels,
                    image_row(image, row));
        }
    }
    return STOKER_OK;
}

static stoker_status map_points(const step *self, point *points, size_t count, workspace *space,
                                stoker_error *error) {
    (void)space;
    (void)error;
    for (size_t index = 0; index < count; index++) {
        points[index].x += self->pad.left;
        points[index].y += self->pad.top;
    }
    return STOKER_OK;
}

static const step_type pad_step = {.map_back = map_back, .apply = apply, .map_points = map_points};

stoker_status plan_pad(plan *drawn, margins added, pad_mode mode, channel_numbers fill,
                       stoker_error *error) {
    const stoker_shape shape = drawn->shape;
    const margins cut = {MAX(-added.left, 0), MAX(-added.top, 0), MAX(-added.right, 0),
                         MAX(-added.bottom, 0)};
    const rectangle kept = {cut.left, cut.top, shape.width - cut.left - cut.right,
                            shape.height - cut.top - cut.bottom};
    const int64_t width = (int64_t)shape.width + added.left + added.right;
    const int64_t height = (int64_t)shape.height + added.top + added.bottom;
    if (kept.width < 1 || kept.height < 1 || width > LONGEST_SIDE || height > LONGEST_SIDE) {
        return FAIL(error, STOKER_INVALID,
                    "padding of (%d, %d, %d, %d) does not suit an image of %dx%d (height x width)",
                    added.left, added.top, added.right, added.bottom, shape.height, shape.width);
    }
    if (mode == PAD_CONSTANT) {
        RETURN_IF_FAILED(channel_numbers_check(fill, shape, "fill", error));
    }
    if (kept.width < shape.width || kept.height < shape.height) {
        plan_crop(drawn, kept);
    }
    if (width > kept.width || height > kept.height) {
        step *const pad =
            plan_append(drawn, &pad_step, shape_resized(shape, (int32_t)width, (int32_t)height));
        pad->pad.left = MAX(added.left, 0);
        pad->pad.top = MAX(added.top, 0);
        pad->pad.mode = mode;
        pad->fill = mode == PAD_CONSTANT ? fill : (channel_numbers){fill.numbers, 1};
    }
    return STOKER_OK;
}

enum { MARGINS, MODE = MARGINS + 4, FILL };

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    (void)random;
    return plan_pad(drawn, operation_margins(operation, MARGINS),
                    (pad_mode)operation_integer(operation, MODE), operation_rest(operation, FILL),
                    error);
}

const operation_type pad_operation = {"pad", "mmmmen+", draw};
