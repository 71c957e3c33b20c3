/* Albumentations' RandomRain: adds blurred streaks of one shape, and then darkens the image. */
#include "kernel/wide.h"
#include "transform/canvas.h"
#include "transform/colour/curve.h"
#include "transform/effect/painter.h"
#include "transform/effect/shade.h"
#include "transform/filter/separable.h"
#include "transform/operation.h"

#include <math.h>
#include <stdlib.h>

enum { SLANT = 0, LENGTH = 2, WIDTH, ROWS_A_DROP, BLUR_RADIUS, BRIGHTNESS, COLOUR };

enum { MOST_SLANT = 45, MOST_WIDTH = 255, MOST_DROPS_A_ROW = 2 };

/* In pixels. OpenCV outlines a thick line, and with this ours covers as much. */
static const double band_margin = 0.45;

/* A streak runs from its drop's pixel to the one `length` below and `slant` to the right. */
typedef struct rain {
    uint64_t key;
    int32_t drops;
    int32_t slant;
    int32_t length;
    int32_t radius; /* 0 for a thin line */
    int32_t blur_radius;
    channel_numbers colour;
} rain;

/* The first and last column of one row of a streak. */
typedef struct span {
    int32_t first;
    int32_t last;
} span;

/* The last column in a row of a thin line that slants to the right. */
static int32_t thin_end(int32_t slant, int32_t length, int32_t row) {
    const int32_t rows = MAX(length, 1);
    return slant >= length ? MIN(row * slant / rows + 1, slant) : DIVIDE_UP(row * slant, rows);
}

/* OpenCV's 4-connected line, which is drawn from its left end. */
static span thin_span(const rain *drawn, int32_t row) {
    const int32_t slant = abs(drawn->slant);
    const int32_t shift = MIN(drawn->slant, 0);
    const int32_t along = drawn->slant < 0 ? drawn->length - row : row;
    return (span){shift + (along > 0 ? thin_end(slant, drawn->length, along - 1) : 0),
                  shift + thin_end(slant, drawn->length, along)};
}

static span span_with(span given, double least, double most) {
    const span added = {(int32_t)ceil(least), (int32_t)floor(most)};
    return added.first > added.last
               ? given
               : (span){MIN(given.first, added.first), MAX(given.last, added.last)};
}

/* A disc at each end, and a band between them. */
static span thick_span(const rain *drawn, int32_t row) {
    const double slant = drawn->slant;
    const double length = drawn->length;
    span covered = {INT16_MAX, INT16_MIN};
    for (int end = 0; end < 2; end++) {
        const double down = row - end * length;
        const double square = drawn->radius * drawn->radius - down * down;
        if (square >= 0) {
            covered = span_with(covered, end * slant - sqrt(square), end * slant + sqrt(square));
        }
    }
    const double square = slant * slant + length * length;
    const double middle = row * slant / length;
    const double half = (drawn->radius + band_margin) * sqrt(square) / length;
    if (slant == 0) {
        return row < 0 || row > length ? covered : span_with(covered, -half, half);
    }
    /* Where the row crosses the band's two ends. */
    const double start = -row * length / slant;
    const double finish = start + square / slant;
    return span_with(covered, fmax(middle - half, fmin(start, finish)),
                     fmin(middle + half, fmax(start, finish)));
}

/* Makes that part of a black uint8 image with the streaks on it. */
static stoker_status paint_streaks(const rain *drawn, stoker_shape shape, rectangle part,
                                   stoker_image *layer, workspace *space, stoker_error *error) {
    const int32_t rows = drawn->length + 1 + 2 * drawn->radius;
    span *const streak = arena_allocate(&space->scratch, (size_t)rows, sizeof *streak);
    if (!streak) {
        return FAIL_NO_MEMORY(error);
    }
    for (int32_t row = 0; row < rows; row++) {
        streak[row] = (drawn->radius ? thick_span : thin_span)(drawn, row - drawn->radius);
    }
    const stoker_shape shown = shape_resized(shape, part.width, part.height);
    stoker_image paint;
    RETURN_IF_FAILED(image_of_colour(drawn->colour, shown, &space->scratch, &paint, error));
    RETURN_IF_FAILED(image_allocate(&space->scratch, shown, layer, error));
    memset(layer->pixels, 0, shape_bytes(shown));
    const painter brush = {*layer, part, shape_pixel_bytes(shape)};
    random_stream random = {drawn->key, 0};
    const int32_t tops = MAX(shape.height - drawn->length, 1);
    for (int32_t drop = 0; drop < drawn->drops; drop++) {
        const int32_t x = (int32_t)random_below(&random, (uint64_t)shape.width);
        const int32_t top = (int32_t)random_below(&random, (uint64_t)tops) - drawn->radius;
        RETURN_IF_FAILED(workspace_check(space, error));
        for (int32_t row = 0; row < rows; row++) {
            const span each = streak[row];
            const rectangle area = {x + each.first, top + row, each.last - each.first + 1, 1};
            painter_fill(&brush, area, paint.pixels);
        }
    }
    return STOKER_OK;
}

/* Makes that part of the blurred streaks, with a channel for each number of their colour. */
static stoker_status make_layer(const rain *drawn, stoker_shape whole, rectangle part,
                                canvas *layer, workspace *space, stoker_error *error) {
    const stoker_shape shape = {whole.height, whole.width, (int32_t)drawn->colour.count,
                                STOKER_UINT8};
    profile flat;
    plan blur;
    profile_gaussian(&flat, INFINITY, drawn->blur_radius, STOKER_UINT8);
    RETURN_IF_FAILED(plan_start(&blur, shape, 1, space, error));
    RETURN_IF_FAILED(plan_separable(&blur, &flat, &flat, error));
    plan_narrow(&blur, part);
    RETURN_IF_FAILED(paint_streaks(drawn, shape, blur.region, &layer->image, space, error));
    return canvas_run(layer, &blur, 0, blur.count, error);
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    canvas layer = {0};
    RETURN_IF_FAILED(make_layer(self->parameters, self->from, given, &layer, space, error));
    const size_t count = shape_row_bytes(layer.image.shape);
    float *const levels = arena_allocate(&space->scratch, count, sizeof *levels);
    if (!levels) {
        return FAIL_NO_MEMORY(error);
    }
    const stoker_image from = *image;
    RETURN_IF_FAILED(image_allocate(&space->scratch, from.shape, image, error));
    const shading added = {.pattern = levels, .scale = 1.0F / UINT8_MAX, .lift = 1};
    for (int32_t row = 0; row < given.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        wide_load(image_row(&layer.image, row), STOKER_UINT8, count, levels);
        (layer.image.shape.channels > 1 ? shade_levels : shade_row)(&added, &from, row, image);
    }
    return STOKER_OK;
}

static const step_type rain_step = {.apply = apply};

static stoker_status plan_darkening(plan *drawn, double brightness, stoker_error *error) {
    const double rounding = drawn->shape.dtype == STOKER_UINT8 ? 0.5 : 0;
    return brightness == 1 ? STOKER_OK
                           : plan_curve(drawn, (curve){curve_line, {brightness, rounding}}, error);
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const int32_t height = drawn->shape.height;
    /* The work grows with the square of the height. */
    RETURN_IF_FAILED(require_bounded_height(drawn->shape, "RandomRain", error));
    const double slant = floor(operation_uniform(operation, SLANT, random));
    const double drops = height / operation->arguments[ROWS_A_DROP];
    const int32_t length = operation_integer(operation, LENGTH);
    const int32_t width = MIN(operation_integer(operation, WIDTH), MOST_WIDTH);
    const rain made = {.key = random_bits(random),
                       .drops = (int32_t)MIN(drops, MOST_DROPS_A_ROW * height),
                       .slant = (int32_t)CLAMP(slant, -MOST_SLANT, MOST_SLANT),
                       .length = length ? MIN(length, MOST_HEIGHT) : MAX(height / 8, 1),
                       .radius = width > 1 ? (width + 1) / 2 : 0,
                       .blur_radius = MIN(operation_integer(operation, BLUR_RADIUS), MOST_RADIUS),
                       .colour = operation_rest(operation, COLOUR)};
    RETURN_IF_FAILED(channel_numbers_check(made.colour, drawn->shape, "drop_color", error));
    RETURN_IF_FAILED(plan_append_with(drawn, &rain_step, drawn->shape, &made, sizeof made, error));
    return plan_darkening(drawn, operation->arguments[BRIGHTNESS], error);
}

/* Arguments: the least and most slant, in pixels; a streak's length, or 0 for an eighth of the
 * height; its width; the image's rows for each drop; the blur's radius; the factor of brightness;
 * and the colour, from 0 to 255. */
const operation_type rain_operation = {"rain", "nnzspzuw+", draw};
