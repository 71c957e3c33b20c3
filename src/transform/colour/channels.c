/* Reordering, repeating and dropping channels. */
#include "transform/colour/channels.h"

#include "kernel/kernels.h"
#include "transform/colour/curve.h"
#include "transform/operation.h"

void random_order(random_stream *random, int32_t count, int32_t *order) {
    for (int32_t index = 0; index < count; index++) {
        const uint64_t other = random_below(random, (uint64_t)index + 1);
        order[index] = index;
        order[index] = order[other];
        order[other] = index;
    }
}

static void repeat_grey(const stoker_image *from, const stoker_image *to) {
    for (int32_t row = 0; row < from->shape.height; row++) {
        uint8_t *const grey = image_row(from, row);
        const colour_planes planes = {{grey, grey, grey}, (size_t)from->shape.width};
        kernels_get()->colour.merge_planes(&planes, image_row(to, row));
    }
}

ALWAYS_INLINE void pick_items(const int32_t *picks, stoker_image from, stoker_image to,
                              size_t size) {
    for (int32_t row = 0; row < from.shape.height; row++) {
        const uint8_t *pixel = image_row(&from, row);
        uint8_t *target = image_row(&to, row);
        for (int32_t x = 0; x < from.shape.width; x++, pixel += shape_pixel_bytes(from.shape)) {
            for (int32_t channel = 0; channel < to.shape.channels; channel++, target += size) {
                memcpy(target, pixel + (size_t)picks[channel] * size, size);
            }
        }
    }
}

/* The parameters say which channel of the input each of the output is. */
static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const stoker_image from = *image;
    const stoker_shape shape = shape_resized(self->to, given.width, given.height);
    RETURN_IF_FAILED(image_allocate(&space->scratch, shape, image, error));
    if (shape.dtype == STOKER_FLOAT32) {
        pick_items(self->parameters, from, *image, sizeof(float));
    } else if (shape.dtype == STOKER_UINT16) {
        pick_items(self->parameters, from, *image, sizeof(uint16_t));
    } else if (shape.channels == 3 && from.shape.channels == 3) {
        kernels_get()->colour.pick_channels(self->parameters, &from, image);
    } else if (shape.channels == 3 && from.shape.channels == 1) {
        repeat_grey(&from, image);
    } else {
        pick_items(self->parameters, from, *image, 1);
    }
    return STOKER_OK;
}

static const step_type pick_step = {.apply = apply};

void plan_pick_channels(plan *drawn, const int32_t *picks, int32_t count) {
    stoker_shape to = drawn->shape;
    to.channels = count;
    plan_append(drawn, &pick_step, to)->parameters = picks;
}

static stoker_status draw_order(const plan *drawn, random_stream *random, int32_t **order,
                                stoker_error *error) {
    *order = arena_allocate(&drawn->space->scratch, (size_t)drawn->shape.channels, sizeof **order);
    if (!*order) {
        return FAIL_NO_MEMORY(error);
    }
    random_order(random, drawn->shape.channels, *order);
    return STOKER_OK;
}

stoker_status plan_shuffled_channels(plan *drawn, random_stream *random, stoker_error *error) {
    int32_t *order;
    RETURN_IF_FAILED(draw_order(drawn, random, &order, error));
    for (int32_t channel = 0; channel < drawn->shape.channels; channel++) {
        if (order[channel] != channel) {
            plan_pick_channels(drawn, order, drawn->shape.channels);
            break;
        }
    }
    return STOKER_OK;
}

static stoker_status draw_shuffle(const stoker_operation *operation, random_stream *random,
                                  plan *drawn, stoker_error *error) {
    (void)operation;
    return plan_shuffled_channels(drawn, random, error);
}

const operation_type shuffle_channels_operation = {"shuffle_channels", "", draw_shuffle};

static stoker_status draw_rgb(const stoker_operation *operation, random_stream *random, plan *drawn,
                              stoker_error *error) {
    (void)operation;
    (void)random;
    static const int32_t from_grey[] = {0, 0, 0};
    static const int32_t from_rgba[] = {0, 1, 2};
    const int32_t channels = drawn->shape.channels;
    if (channels > 4) {
        return FAIL(error, STOKER_INVALID, "RGB needs an image of up to 4 channels, not %d",
                    channels);
    }
    if (channels != 3) {
        plan_pick_channels(drawn, channels == 4 ? from_rgba : from_grey, 3);
    }
    return STOKER_OK;
}

/* Repeats grey, and leaves alpha out. */
const operation_type rgb_operation = {"rgb", "", draw_rgb};

/* Numbers: the level. */
static void fill_levels(const double *numbers, level_run run) {
    for (size_t item = 0; item < run.count; item++) {
        run.levels[item] = (float)numbers[0];
    }
}

static stoker_status draw_dropout(const stoker_operation *operation, random_stream *random,
                                  plan *drawn, stoker_error *error) {
    const int32_t most = operation_integer(operation, 1);
    const int32_t least = MIN(operation_integer(operation, 0), most);
    if (most >= drawn->shape.channels) {
        return FAIL(error, STOKER_INVALID,
                    "ChannelDropout must leave a channel, but may drop %d of the image's %d", most,
                    drawn->shape.channels);
    }
    int32_t *order;
    curve *curves;
    RETURN_IF_FAILED(draw_order(drawn, random, &order, error));
    RETURN_IF_FAILED(plan_curves(drawn, &curves, error));
    const int32_t count = random_between(random, least, most);
    for (int32_t index = 0; index < count; index++) {
        curves[order[index]] = (curve){fill_levels, {operation->arguments[2]}};
    }
    return STOKER_OK;
}

/* Arguments: the least and most channels to drop, and the level that they get. */
const operation_type drop_channels_operation = {"drop_channels", "ssn", draw_dropout};
