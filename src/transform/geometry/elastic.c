/* torchvision's ElasticTransform. Noise at every pixel, once smoothed, has the variance and the
 * correlation of weaker noise at nodes about a sigma apart, smoothed by the same Gaussian. */
#include "transform/geometry/inverse.h"
#include "transform/geometry/lattice.h"

#include <math.h>

enum { WIDEST_SIGMA = 1000 };

typedef struct elastic {
    lattice field;
    uint64_t key;
    point amplitude; /* the most that a node moves, and so any pixel */
} elastic;

/* The noise is mirrored at the image's edges, where the field is therefore stronger. */
static int32_t nodes_within(lattice_axis axis, int32_t side) {
    return MAX((side + axis.spacing / 2) / axis.spacing, 1);
}

static uint32_t mirrored(lattice_axis axis, int32_t node, int32_t count) {
    if (node >= 0 && node < count) {
        return (uint32_t)node;
    }
    return (uint32_t)pad_source(node, count, axis.spacing == 1 ? PAD_REFLECT : PAD_SYMMETRIC);
}

static void read_nodes(const step *self, int32_t row, int32_t first, int32_t count, float *x,
                       float *y) {
    const elastic *const noise = self->parameters;
    const lattice_axis across = noise->field.across;
    const lattice_axis down = noise->field.down;
    const int32_t columns = nodes_within(across, self->from.width);
    const uint64_t key =
        random_derive(noise->key, mirrored(down, row, nodes_within(down, self->from.height)));
    const float unit_x = (float)(noise->amplitude.x * 0x1p-31);
    const float unit_y = (float)(noise->amplitude.y * 0x1p-31);
    for (int32_t index = 0; index < count; index++) {
        const uint64_t bits =
            random_mix(key + mirrored(across, first + index, columns) * RANDOM_GOLDEN_RATIO);
        x[index] = (float)(int32_t)bits * unit_x;
        y[index] = (float)(int32_t)(bits >> 32) * unit_y;
    }
}

static rectangle map_back(const step *self) {
    const point most = ((const elastic *)self->parameters)->amplitude;
    const rectangle part = self->needed;
    return warp_reach(self,
                      (box){part.left - most.x, part.top - most.y, part.left + part.width + most.x,
                            part.top + part.height + most.y});
}

static stoker_status map_points(const step *self, point *points, size_t count, workspace *space,
                                stoker_error *error) {
    const point most = ((const elastic *)self->parameters)->amplitude;
    return inverse_points(self, lattice_source, MAX(most.x, most.y), points, count, space, error);
}

static const step_type elastic_step = {
    .map_back = map_back, .apply = lattice_apply, .map_points = map_points, .bends = true};

/* With nodes up to 1.3 sigma apart, the variance between them ripples by under 1%. The narrowest
 * Gaussian gives a neighbour no weight that a float keeps. */
static lattice_axis axis_for(double sigma) {
    const int32_t spacing = MAX((int32_t)(sigma * 1.3), 1);
    const double in_nodes = MAX(sigma / spacing, 0.15);
    return (lattice_axis){spacing, in_nodes < 0.9 ? 6 : MOST_MIXED_ROWS, in_nodes};
}

enum { ALPHA, SIGMA = ALPHA + 2, FILTER = SIGMA + 2, FILL };

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const double *const sigma = operation->arguments + SIGMA;
    if (MAX(sigma[0], sigma[1]) > WIDEST_SIGMA) {
        return FAIL(error, STOKER_INVALID, "an elastic sigma is at most %d", WIDEST_SIGMA);
    }
    const lattice_axis across = axis_for(sigma[0]);
    const lattice_axis down = axis_for(sigma[1]);
    const double share = 0.5 / sqrt(across.spacing * down.spacing);
    elastic parameters = {
        {.across = across, .down = down, .read_nodes = read_nodes},
        random_bits(random),
        {fabs(operation->arguments[ALPHA]) * share, fabs(operation->arguments[ALPHA + 1]) * share}};
    const warp_style style = {(interpolation)operation_integer(operation, FILTER), BORDER_FADED,
                              operation_rest(operation, FILL)};
    return plan_warp(drawn, &elastic_step, shape_size(drawn->shape), style, &parameters,
                     sizeof parameters, error);
}

/* Arguments: alpha for x and y, sigma for x and y, the filter and the fill. */
const operation_type elastic_operation = {"elastic", "nnwwin+", draw};
