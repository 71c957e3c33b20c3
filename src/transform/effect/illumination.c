/* Albumentations' Illumination: each level is multiplied by 1 + intensity pattern. */
#include "transform/effect/shade.h"
#include "transform/operation.h"

#include <math.h>

enum { INTENSITY = 0, DARKENING = 2, ANGLE, CENTRE = ANGLE, SIGMA = CENTRE + 2 };

/* A linear pattern is within this of 0, and the kernel takes strengths within 1. */
static const double linear_reach = 4;

typedef enum light_kind { LIGHT_LINEAR, LIGHT_CORNER, LIGHT_GAUSSIAN } light_kind;

/* Takes a pixel's column or row to place slope + start. */
typedef struct light_axis {
    double slope;
    double start;
} light_axis;

/* The pattern is the sum of the two axes' values, their hypotenuse, or e to minus its square. */
typedef struct light {
    light_kind kind;
    light_axis across;
    light_axis down;
    double gain;
} light;

static float axis_term(light_kind kind, light_axis axis, int32_t place) {
    const double value = place * axis.slope + axis.start;
    if (kind == LIGHT_GAUSSIAN) {
        /* The bound keeps products of two terms clear of slow subnormal numbers. */
        return (float)exp(-MIN(value * value, 30));
    }
    return (float)(kind == LIGHT_CORNER ? value * value : value);
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const light *const lit = self->parameters;
    const stoker_image from = *image;
    const size_t width = (size_t)given.width;
    float *const across = arena_allocate(&space->scratch, width, 2 * sizeof *across);
    if (!across) {
        return FAIL_NO_MEMORY(error);
    }
    float *const distances = across + width;
    for (int32_t x = 0; x < given.width; x++) {
        across[x] = axis_term(lit->kind, lit->across, given.left + x);
    }
    RETURN_IF_FAILED(image_allocate(&space->scratch, from.shape, image, error));
    for (int32_t row = 0; row < given.height; row++) {
        const float down = axis_term(lit->kind, lit->down, given.top + row);
        shading how = {.pattern = across, .scale = 1, .gain = (float)lit->gain};
        if (lit->kind == LIGHT_LINEAR) {
            how.offset = down;
        } else if (lit->kind == LIGHT_GAUSSIAN) {
            how.scale = down;
        } else {
            kernels_get()->effect.distances(across, down, width, distances);
            how.pattern = distances;
        }
        RETURN_IF_FAILED(workspace_check(space, error));
        shade_row(&how, &from, row, image);
    }
    return STOKER_OK;
}

static const step_type illumination_step = {.apply = apply};

/* Multiplies the light's gain by a random intensity. */
static stoker_status plan_light(light lit, const stoker_operation *operation, random_stream *random,
                                plan *drawn, stoker_error *error) {
    lit.gain *= operation_uniform(operation, INTENSITY, random);
    lit.gain *= random_uniform(random, 0, 1) < operation->arguments[DARKENING] ? -1 : 1;
    return plan_append_with(drawn, &illumination_step, drawn->shape, &lit, sizeof lit, error);
}

/* With x and y from 0 to 1, the pattern is 2 (x cos + y sin) - 1. Only at a multiple of 45 degrees
 * does Albumentations fit it to -1 and 1. */
static stoker_status draw_linear(const stoker_operation *operation, random_stream *random,
                                 plan *drawn, stoker_error *error) {
    const double degrees = operation_uniform(operation, ANGLE, random);
    double across = cos(degrees / 180 * M_PI);
    double down = sin(degrees / 180 * M_PI);
    double least = 0;
    if (fmod(degrees, 45) == 0) {
        const double range = fabs(across) + fabs(down);
        across /= range;
        down /= range;
        least = MIN(across, 0) + MIN(down, 0);
    }
    const light lit = {
        LIGHT_LINEAR,
        {2 * across / MAX(drawn->shape.width - 1, 1) / linear_reach, 0},
        {2 * down / MAX(drawn->shape.height - 1, 1) / linear_reach,
         (-2 * least - 1) / linear_reach},
        linear_reach,
    };
    return plan_light(lit, operation, random, drawn, error);
}

/* The pattern is minus the distance from a corner, in diagonals. */
static stoker_status draw_corner(const stoker_operation *operation, random_stream *random,
                                 plan *drawn, stoker_error *error) {
    const stoker_shape shape = drawn->shape;
    const double slope = 1 / hypot(shape.width, shape.height);
    const uint64_t corner = random_below(random, 4);
    const light lit = {LIGHT_CORNER,
                       {slope, corner & 1 ? (1 - shape.width) * slope : 0},
                       {slope, corner & 2 ? (1 - shape.height) * slope : 0},
                       -1};
    return plan_light(lit, operation, random, drawn, error);
}

static stoker_status draw_gaussian(const stoker_operation *operation, random_stream *random,
                                   plan *drawn, stoker_error *error) {
    const stoker_shape shape = drawn->shape;
    const double x = operation_uniform(operation, CENTRE, random) * shape.width;
    const double y = operation_uniform(operation, CENTRE, random) * shape.height;
    const double sigma = operation_uniform(operation, SIGMA, random);
    const double slope = M_SQRT1_2 / (sigma * MAX(shape.width, shape.height));
    const light lit = {LIGHT_GAUSSIAN, {slope, -x * slope}, {slope, -y * slope}, 1};
    return plan_light(lit, operation, random, drawn, error);
}

/* Arguments: the least and most intensity, and the probability that it is negated. Then the least
 * and most degrees; or nothing; or the least and most of the centre's coordinates, as shares of the
 * sides, and of sigma, as a share of the longer side. */
const operation_type linear_illumination_operation = {"linear_illumination", "uuuww", draw_linear};
const operation_type corner_illumination_operation = {"corner_illumination", "uuu", draw_corner};
const operation_type gaussian_illumination_operation = {"gaussian_illumination", "uuuuupp",
                                                        draw_gaussian};
