/* Albumentations' OpticalDistortion. */
#include "transform/geometry/inverse.h"
#include "transform/geometry/warp.h"

#include <math.h>

typedef struct lens {
    border edge;
    lens_row top; /* the first row */
} lens;

static const lens_row *top_of(const step *self) {
    return &((const lens *)self->parameters)->top;
}

static point source_of(const step *self, point target) {
    const lens_row *const top = top_of(self);
    const point from = {top->from_x + (target.x - 0.5), top->from_y + (target.y - 0.5)};
    const point scaled = {from.x * top->unit_x, from.y * top->unit_y};
    const double squared = scaled.x * scaled.x + scaled.y * scaled.y;
    const double growth = 1 + squared * (top->square + squared * top->fourth);
    return (point){top->centre_x + from.x * growth, top->centre_y + from.y * growth};
}

static void generate(const generator *self, int32_t row, coordinate_row to) {
    lens_row current = *top_of(self->owner);
    current.from_y += (float)row;
    kernels_get()->warp.distort(&current, self->owner->needed.left, to);
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    return warp_apply(&(generator){generate, self}, given, image, space, error);
}

static stoker_status map_points(const step *self, point *points, size_t count, workspace *space,
                                stoker_error *error) {
    return inverse_points(self, source_of, INFINITY, points, count, space, error);
}

static box map_box(const step *self, box given) {
    return inverse_box(self, source_of, given);
}

static const step_type lens_step = {.map_back = step_whole,
                                    .apply = apply,
                                    .map_points = map_points,
                                    .map_box = map_box,
                                    .bends = true};

enum { STRENGTH, FISHEYE = STRENGTH + 2, STYLE };

/* Both models centre the source half a pixel past the middle, and the fisheye its output too. */
static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const float strength = (float)operation_uniform(operation, STRENGTH, random);
    const float width = (float)drawn->shape.width;
    const float height = (float)drawn->shape.height;
    const bool fisheye = operation_integer(operation, FISHEYE);
    const float diagonal = sqrtf(width * width + height * height);
    lens parameters = {.top = {.centre_x = (width + 1) / 2,
                               .centre_y = (height + 1) / 2,
                               .from_x = (fisheye ? -width : 1 - width) / 2,
                               .from_y = (fisheye ? -height : 1 - height) / 2,
                               .unit_x = fisheye ? 2 / diagonal : 1 / width,
                               .unit_y = fisheye ? 2 / diagonal : 1 / height,
                               .square = strength,
                               .fourth = fisheye ? 0 : strength}};
    return plan_warp(drawn, &lens_step, shape_size(drawn->shape), operation_style(operation, STYLE),
                     &parameters, sizeof parameters, error);
}

/* Arguments: the range of the strength, whether it is a fisheye, the filter, the border and the
 * fill. */
const operation_type optical_distortion_operation = {"optical_distortion", "nnbizn+", draw};
