/* Changes of dtype, in torchvision's arithmetic. */
#include "transform/convert.h"

#include "kernel/wide.h"
#include "transform/operation.h"

static bool is_integer(stoker_dtype dtype) {
    return dtype == STOKER_UINT8 || dtype == STOKER_UINT16;
}

static float factor_between(stoker_dtype from, stoker_dtype to) {
    if (is_integer(from) && is_integer(to)) {
        return (float)((dtype_white(to) + 1) / (dtype_white(from) + 1));
    }
    if (is_integer(from)) {
        return (float)(1 / dtype_white(from));
    }
    /* Just short of the next level, so that truncating takes 1.0 to the highest. */
    return is_integer(to) ? (float)(dtype_white(to) + 1 - 1e-3) : 1;
}

static void load_scaled_bytes(const step *self, const uint8_t *from, size_t count, float *to) {
    /* The first product is exact, and adding the second rounds as dividing by 255 does. */
    const bool divided = self->convert.scale == SCALING_DIVIDE && !is_integer(self->to.dtype);
    const float factor = divided ? 0x1.01p-8F : factor_between(STOKER_UINT8, self->to.dtype);
    const float correction = divided ? (float)(1.0 / UINT8_MAX - factor) : 0;
    kernels_get()->floats.load_bytes(from, count, factor, correction, to);
}

static void load_scaled(const step *self, const uint8_t *pixels, size_t count, float *levels) {
    const stoker_dtype from = self->from.dtype;
    if (from == STOKER_UINT8 && self->convert.scale != SCALING_NONE) {
        load_scaled_bytes(self, pixels, count, levels);
        return;
    }
    wide_load(pixels, from, count, levels);
    if (self->convert.scale == SCALING_DIVIDE && is_integer(from) && !is_integer(self->to.dtype)) {
        const float divisor = (float)dtype_white(from);
        for (size_t item = 0; item < count; item++) {
            levels[item] /= divisor;
        }
    } else if (self->convert.scale != SCALING_NONE) {
        const float factor = factor_between(from, self->to.dtype);
        for (size_t item = 0; item < count; item++) {
            levels[item] *= factor;
        }
    }
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    arena *const memory = &space->scratch;
    const stoker_image from = *image;
    const size_t count = (size_t)given.width * (size_t)from.shape.channels;
    float *const levels = arena_allocate(memory, count, sizeof *levels);
    if (!levels) {
        return FAIL_NO_MEMORY(error);
    }
    const stoker_shape shape = shape_resized(self->to, given.width, given.height);
    RETURN_IF_FAILED(image_allocate(memory, shape, image, error));
    for (int32_t row = 0; row < given.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        const uint8_t *const source = image_row(&from, row);
        uint8_t *const target = image_row(image, row);
        if (shape.dtype == STOKER_FLOAT32) {
            load_scaled(self, source, count, (float *)target);
        } else if (from.shape.dtype == STOKER_FLOAT32 && self->convert.scale == SCALING_NONE) {
            wide_store((const float *)source, count, shape.dtype, target);
        } else {
            load_scaled(self, source, count, levels);
            wide_store(levels, count, shape.dtype, target);
        }
    }
    return STOKER_OK;
}

static const step_type convert_step = {.apply = apply, .by_level = true};

void plan_convert(plan *drawn, stoker_dtype dtype, scaling scale) {
    stoker_shape to = drawn->shape;
    if (to.dtype != dtype) {
        to.dtype = dtype;
        plan_append(drawn, &convert_step, to)->convert.scale = scale;
    }
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    (void)random;
    (void)error;
    plan_convert(drawn, (stoker_dtype)operation_integer(operation, 0),
                 (scaling)operation_integer(operation, 1));
    return STOKER_OK;
}

/* Arguments: dtype, scaling. */
const operation_type convert_operation = {"convert", "dc", draw};

static stoker_status draw_channels_first(const stoker_operation *operation, random_stream *random,
                                         plan *drawn, stoker_error *error) {
    (void)operation;
    (void)random;
    (void)error;
    drawn->channels_first = true;
    return STOKER_OK;
}

/* Only marks the image: pixels stay interleaved until they are written. */
const operation_type channels_first_operation = {"channels_first", "", draw_channels_first};

static stoker_status draw_channels_last(const stoker_operation *operation, random_stream *random,
                                        plan *drawn, stoker_error *error) {
    (void)operation;
    (void)random;
    (void)error;
    drawn->channels_first = false;
    return STOKER_OK;
}

/* Takes that mark back. */
const operation_type channels_last_operation = {"channels_last", "", draw_channels_last};

static stoker_status draw_maybe_tensor(const stoker_operation *operation, random_stream *random,
                                       plan *drawn, stoker_error *error) {
    if (!drawn->channels_first) {
        plan_convert(drawn, STOKER_FLOAT32, SCALING_DIVIDE);
    }
    return draw_channels_first(operation, random, drawn, error);
}

/* ToTensor, but an image whose channels come first already is left as it is. */
const operation_type maybe_to_tensor_operation = {"maybe_to_tensor", "", draw_maybe_tensor};
