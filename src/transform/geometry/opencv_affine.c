/* Albumentations' Affine, whose coordinates have the first pixel's centre at 0. */
#include "transform/geometry/projection.h"

enum {
    SCALE,
    SHIFT = SCALE + 4,
    SHEAR = SHIFT + 4,
    DEGREES = SHEAR + 4,
    IN_PIXELS = DEGREES + 2,
    KEEPS_RATIO,
    BALANCED,
    FITS,
    STYLE,
};

static matrix shifting(double x, double y) {
    return matrix_affine(1, 0, x, 0, 1, y);
}

/* A balanced scale is as likely to shrink as to grow, if its range has both. */
static double draw_scale(const stoker_operation *operation, size_t index, random_stream *random) {
    const double low = operation->arguments[index];
    const double high = operation->arguments[index + 1];
    if (!operation_integer(operation, BALANCED)) {
        return random_uniform(random, low, high);
    }
    const bool shrinks = low < 1 && (high <= 1 || random_below(random, 2));
    return shrinks ? random_uniform(random, low, 1) : random_uniform(random, 1, high);
}

static double draw_shift(const stoker_operation *operation, size_t index, double side,
                         random_stream *random) {
    const double *const range = operation->arguments + index;
    return operation_integer(operation, IN_PIXELS)
               ? floor(random_uniform(random, range[0], range[1] + 1))
               : trunc(random_uniform(random, range[0], range[1]) * side);
}

/* Scales, turns, shears and shifts, about the origin. */
static matrix draw_motion(const stoker_operation *operation, point size, random_stream *random) {
    const double wider = draw_scale(operation, SCALE, random);
    const double taller = operation_integer(operation, KEEPS_RATIO)
                              ? wider
                              : draw_scale(operation, SCALE + 2, random);
    const double angle = radians(operation_uniform(operation, DEGREES, random));
    const double slant_x = tan(radians(operation_uniform(operation, SHEAR, random)));
    const double slant_y = tan(radians(operation_uniform(operation, SHEAR + 2, random)));
    const double right = draw_shift(operation, SHIFT, size.x, random);
    const double down = draw_shift(operation, SHIFT + 2, size.y, random);
    const matrix turned = matrix_affine(wider * cos(angle), taller * sin(angle), 0,
                                        -wider * sin(angle), taller * cos(angle), 0);
    return matrix_chain(turned, matrix_affine(1, -slant_x, right, -slant_y, 1, down));
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    point size = shape_size(drawn->shape);
    const point middle = {(size.x - 1) / 2, (size.y - 1) / 2};
    matrix forward = draw_motion(operation, size, random);
    forward = matrix_chain(matrix_chain(shifting(-middle.x, -middle.y), forward),
                           shifting(middle.x, middle.y));
    if (operation_integer(operation, FITS)) {
        const box bounds = matrix_bounds(&forward, (box){0, 0, size.x, size.y});
        const point corner = {floor(bounds.left), floor(bounds.top)};
        size = (point){ceil(bounds.right) - corner.x + 1, ceil(bounds.bottom) - corner.y + 1};
        forward = matrix_chain(forward, shifting(-corner.x, -corner.y));
    }
    forward = matrix_chain(matrix_chain(shifting(-0.5, -0.5), forward), shifting(0.5, 0.5));
    return plan_projection(drawn, matrix_inverse(forward), size, operation_style(operation, STYLE),
                           error);
}

/* Arguments: ranges for x and for y of the scale, the shift and the shear; the range of degrees;
 * whether shifts are in pixels, the ratio is kept, scales are balanced, and the output is fitted;
 * the filter, the border and the fill. */
const operation_type affine_operation = {"affine", "ppppnnnnnnnnnnbbbbizn+", draw};
