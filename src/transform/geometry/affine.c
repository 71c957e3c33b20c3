/* torchvision's affine warps. */
#include "transform/geometry/affine.h"

#include "transform/geometry/projection.h"

#include <math.h>

static point middle_of(stoker_shape shape) {
    return (point){shape.width * 0.5, shape.height * 0.5};
}

/* Sets a linear map's shift, so that it takes one point to the other. */
static matrix anchored(matrix linear, point from, point to) {
    const point moved = matrix_apply(&linear, (point){-from.x, -from.y});
    linear.at[0][2] = moved.x + to.x;
    linear.at[1][2] = moved.y + to.y;
    return linear;
}

stoker_status plan_affine(plan *drawn, affine_motion motion, warp_style style,
                          stoker_error *error) {
    const double angle = radians(motion.angle);
    const double slant_x = tan(radians(motion.shear.x));
    const double shear_y = radians(motion.shear.y);
    /* Where the two unit vectors go. The area between them stays 1, so the inverse is plain. */
    const point across = {cos(angle - shear_y) / cos(shear_y), sin(angle - shear_y) / cos(shear_y)};
    const point down = {-across.x * slant_x - sin(angle), -across.y * slant_x + cos(angle)};
    const double scale = motion.scale;
    const matrix linear =
        matrix_affine(down.y / scale, -down.x / scale, 0, -across.y / scale, across.x / scale, 0);
    const point moved = {motion.centre.x + motion.shift.x, motion.centre.y + motion.shift.y};
    return plan_projection(drawn, anchored(linear, moved, motion.centre), shape_size(drawn->shape),
                           style, error);
}

/* To 15 places, so that right angles are exact. */
static double tidied(double value) {
    return round(value * 1e15) / 1e15;
}

static stoker_status plan_turn(plan *drawn, double degrees, point centre, bool expands,
                               warp_style style, stoker_error *error) {
    degrees -= 360 * floor(degrees / 360);
    const double cosine = tidied(cos(radians(degrees)));
    const double sine = tidied(sin(radians(degrees)));
    const point given = shape_size(drawn->shape);
    matrix back = anchored(matrix_affine(cosine, -sine, 0, sine, cosine, 0), centre, centre);
    point size = given;
    if (expands) {
        const box bounds = matrix_bounds(&back, (box){0, 0, given.x, given.y});
        const point middle = middle_of(drawn->shape);
        const bool upended = cosine == 0 && centre.x == middle.x && centre.y == middle.y;
        size = upended ? (point){given.y, given.x}
                       : (point){ceil(bounds.right) - floor(bounds.left),
                                 ceil(bounds.bottom) - floor(bounds.top)};
        back = anchored(back, (point){(size.x - given.x) / 2, (size.y - given.y) / 2}, (point){0});
    }
    return plan_projection(drawn, back, size, style, error);
}

stoker_status plan_rotate(plan *drawn, double degrees, warp_style style, stoker_error *error) {
    return plan_turn(drawn, degrees, middle_of(drawn->shape), false, style, error);
}

enum { DEGREES, HAS_CENTRE = DEGREES + 2, CENTRE, FILTER = CENTRE + 2, OWN };

static point centre_of(const stoker_operation *operation, stoker_shape shape) {
    const double *const centre = operation->arguments + CENTRE;
    return operation_integer(operation, HAS_CENTRE) ? (point){centre[0], centre[1]}
                                                    : middle_of(shape);
}

static stoker_status draw_rotation(const stoker_operation *operation, random_stream *random,
                                   plan *drawn, stoker_error *error) {
    enum { EXPANDS = OWN, FILL };
    const warp_style style = {(interpolation)operation_integer(operation, FILTER), BORDER_PILLOW,
                              operation_rest(operation, FILL)};
    return plan_turn(drawn, operation_uniform(operation, DEGREES, random),
                     centre_of(operation, drawn->shape), operation_integer(operation, EXPANDS),
                     style, error);
}

static stoker_status draw_affine(const stoker_operation *operation, random_stream *random,
                                 plan *drawn, stoker_error *error) {
    enum { SHIFT = OWN, SCALE = SHIFT + 2, SHEAR = SCALE + 2, FILL = SHEAR + 4 };
    const point most = {operation->arguments[SHIFT] * drawn->shape.width,
                        operation->arguments[SHIFT + 1] * drawn->shape.height};
    affine_motion motion = {.centre = centre_of(operation, drawn->shape)};
    motion.angle = operation_uniform(operation, DEGREES, random);
    motion.shift.x = round(random_uniform(random, -most.x, most.x));
    motion.shift.y = round(random_uniform(random, -most.y, most.y));
    motion.scale = operation_uniform(operation, SCALE, random);
    motion.shear.x = operation_uniform(operation, SHEAR, random);
    motion.shear.y = operation_uniform(operation, SHEAR + 2, random);
    const warp_style style = {(interpolation)operation_integer(operation, FILTER), BORDER_PILLOW,
                              operation_rest(operation, FILL)};
    return plan_affine(drawn, motion, style, error);
}

/* Arguments: the range of degrees, whether a centre is given, its x and y, the filter, whether to
 * expand, and the fill. */
const operation_type random_rotation_operation = {"random_rotation", "nnbnnibn+", draw_rotation};

/* Arguments: as above up to the filter; then the greatest shifts as shares of the width and the
 * height, the ranges of the scale and of the shears along x and y, and the fill. */
const operation_type random_affine_operation = {"random_affine", "nnbnniuuppnnnnn+", draw_affine};
