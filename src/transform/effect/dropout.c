/* Albumentations' PixelDropout and CoarseDropout. */
#include "kernel/wide.h"
#include "transform/effect/painter.h"
#include "transform/operation.h"

#include <math.h>

typedef enum paint_kind { PAINT_GIVEN, PAINT_RANDOM_COLOUR, PAINT_RANDOM_LEVELS } paint_kind;

/* Both operations end with the kind of paint and the given colour. */
enum { PROBABILITY, PER_CHANNEL, PIXEL_PAINT };
enum { HOLES = 0, HEIGHTS = 2, WIDTHS = 4, IN_PIXELS = 6, HOLE_PAINT };

enum { MOST_HOLES = 10000 };

typedef struct dropout {
    const stoker_operation *operation;
    uint64_t key;
    paint_kind paint;
    channel_numbers colour;
} dropout;

/* Uniform over the levels of the dtype. `values` has room for as many floats. */
static void store_random_levels(uint64_t key, uint64_t first, size_t count, stoker_dtype dtype,
                                float *values, uint8_t *to) {
    const float levels = dtype == STOKER_FLOAT32 ? 1 : (float)dtype_white(dtype) + 1;
    kernels_get()->effect.uniform(key, first, count, values);
    for (size_t item = 0; item < count; item++) {
        values[item] *= levels;
    }
    wide_store(values, count, dtype, to);
}

/* A row of paint as wide as the part that is being painted, and floats for as many levels. */
typedef struct palette {
    painter brush;
    stoker_image paint;
    float *values;
} palette;

static stoker_status palette_start(palette *self, const dropout *drawn, rectangle given,
                                   stoker_image *image, workspace *space, stoker_error *error) {
    const stoker_shape shape = image->shape;
    self->values = arena_allocate(&space->scratch, (size_t)shape.width,
                                  (size_t)shape.channels * sizeof *self->values);
    if (!self->values) {
        return FAIL_NO_MEMORY(error);
    }
    RETURN_IF_FAILED(image_of_colour(drawn->colour, shape, &space->scratch, &self->paint, error));
    return painter_start(&self->brush, given, image, space, error);
}

static void palette_draw_colour(const palette *self, uint64_t key, int32_t width) {
    const stoker_shape shape = self->paint.shape;
    uint8_t *const row = self->paint.pixels;
    const size_t size = self->brush.pixel_bytes;
    store_random_levels(key, 0, (size_t)shape.channels, shape.dtype, self->values, row);
    for (size_t x = 1; x < (size_t)width; x++) {
        memcpy(row + x * size, row, size);
    }
}

static stoker_status drop_pixels(const step *self, rectangle given, stoker_image *image,
                                 workspace *space, stoker_error *error) {
    const dropout *const drawn = self->parameters;
    palette tools;
    RETURN_IF_FAILED(palette_start(&tools, drawn, given, image, space, error));
    if (drawn->paint != PAINT_GIVEN) {
        palette_draw_colour(&tools, random_derive(drawn->key, 0), given.width);
    }
    const float probability = (float)drawn->operation->arguments[PROBABILITY];
    const size_t choices =
        operation_integer(drawn->operation, PER_CHANNEL) ? (size_t)self->from.channels : 1;
    const size_t size = tools.brush.pixel_bytes / choices;
    const size_t count = (size_t)given.width * choices;
    for (int32_t row = 0; row < given.height; row++) {
        const int64_t pixel = (int64_t)(given.top + row) * self->from.width + given.left;
        uint8_t *const target = image_row(image, row);
        RETURN_IF_FAILED(workspace_check(space, error));
        kernels_get()->effect.uniform(drawn->key, (uint64_t)pixel * choices, count, tools.values);
        for (size_t item = 0; item < count; item++) {
            if (tools.values[item] < probability) {
                memcpy(target + item * size, tools.paint.pixels + item * size, size);
            }
        }
    }
    return STOKER_OK;
}

/* A whole number from one to the other, both included, and no more than `limit`. */
static int32_t draw_whole(const double *bounds, int32_t limit, random_stream *random) {
    const double most = floor(MIN(bounds[1], limit));
    const double least = floor(MIN(bounds[0], most));
    return random_between(random, (int32_t)least, (int32_t)most);
}

static int32_t draw_side(const stoker_operation *operation, size_t index, int32_t side,
                         random_stream *random) {
    if (operation_integer(operation, IN_PIXELS)) {
        return draw_whole(operation->arguments + index, side, random);
    }
    const double share = operation_uniform(operation, index, random);
    return (int32_t)(CLAMP(share, 0, 1) * side);
}

static rectangle draw_hole(const stoker_operation *operation, stoker_shape shape,
                           random_stream *random) {
    rectangle hole;
    hole.height = draw_side(operation, HEIGHTS, shape.height, random);
    hole.width = draw_side(operation, WIDTHS, shape.width, random);
    hole.top = random_between(random, 0, shape.height - hole.height);
    hole.left = random_between(random, 0, shape.width - hole.width);
    return hole;
}

static void fill_with_noise(const palette *tools, rectangle shown, stoker_shape shape,
                            uint64_t key) {
    const size_t channels = (size_t)shape.channels;
    const stoker_image place =
        image_view(&tools->brush.image, rectangle_within(shown, tools->brush.part));
    for (int32_t row = 0; row < shown.height; row++) {
        const int64_t pixel = (int64_t)(shown.top + row) * shape.width + shown.left;
        store_random_levels(key, (uint64_t)pixel * channels, (size_t)shown.width * channels,
                            shape.dtype, tools->values, image_row(&place, row));
    }
}

static stoker_status drop_holes(const step *self, rectangle given, stoker_image *image,
                                workspace *space, stoker_error *error) {
    const dropout *const drawn = self->parameters;
    palette tools;
    RETURN_IF_FAILED(palette_start(&tools, drawn, given, image, space, error));
    random_stream random = {drawn->key, 0};
    const int32_t holes = draw_whole(drawn->operation->arguments + HOLES, MOST_HOLES, &random);
    for (int32_t hole = 0; hole < holes; hole++) {
        const rectangle shown =
            rectangle_overlap(given, draw_hole(drawn->operation, self->from, &random));
        const uint64_t key = random_bits(&random);
        RETURN_IF_FAILED(workspace_check(space, error));
        if (shown.width <= 0 || shown.height <= 0) {
            continue;
        }
        if (drawn->paint == PAINT_RANDOM_LEVELS) {
            fill_with_noise(&tools, shown, self->from, key);
            continue;
        }
        if (drawn->paint == PAINT_RANDOM_COLOUR) {
            palette_draw_colour(&tools, key, shown.width);
        }
        painter_fill(&tools.brush, shown, tools.paint.pixels);
    }
    return STOKER_OK;
}

static const step_type pixel_dropout_step = {.apply = drop_pixels};
static const step_type coarse_dropout_step = {.apply = drop_holes};

static stoker_status draw(const stoker_operation *operation, size_t paint_index,
                          const step_type *type, uint64_t key, plan *drawn, stoker_error *error) {
    const int32_t paint = operation_integer(operation, paint_index);
    const dropout made = {operation, key, (paint_kind)MIN(paint, PAINT_RANDOM_LEVELS),
                          operation_rest(operation, paint_index + 1)};
    RETURN_IF_FAILED(channel_numbers_check(made.colour, drawn->shape, "a dropout's fill", error));
    return plan_append_with(drawn, type, drawn->shape, &made, sizeof made, error);
}

static stoker_status draw_pixels(const stoker_operation *operation, random_stream *random,
                                 plan *drawn, stoker_error *error) {
    return draw(operation, PIXEL_PAINT, &pixel_dropout_step, random_bits(random), drawn, error);
}

static stoker_status draw_holes(const stoker_operation *operation, random_stream *random,
                                plan *drawn, stoker_error *error) {
    return draw(operation, HOLE_PAINT, &coarse_dropout_step, random_bits(random), drawn, error);
}

/* Arguments: the probability, whether each channel is drawn by itself, whether the colour is
 * random, and the colour otherwise. */
const operation_type pixel_dropout_operation = {"pixel_dropout", "ubbn+", draw_pixels};

/* Arguments: the least and most holes, height and width, whether those are pixels rather than
 * shares, a paint_kind, and the colour. */
const operation_type coarse_dropout_operation = {"coarse_dropout", "zzwwwwbzn+", draw_holes};
