#include "transform/geometry/projection.h"

enum { DISTORTION, FILTER, FILL };

/* Heckbert's map from the unit square to four corners, given clockwise from the top left. */
static matrix from_unit_square(const point corners[4]) {
    const point right = {corners[1].x - corners[2].x, corners[1].y - corners[2].y};
    const point bottom = {corners[3].x - corners[2].x, corners[3].y - corners[2].y};
    const point skew = {corners[0].x - corners[3].x - right.x,
                        corners[0].y - corners[3].y - right.y};
    const double area = right.x * bottom.y - right.y * bottom.x;
    const double across = (skew.x * bottom.y - skew.y * bottom.x) / area;
    const double down = (right.x * skew.y - right.y * skew.x) / area;
    const point origin = corners[0];
    return (matrix){{
        {corners[1].x * (1 + across) - origin.x, corners[3].x * (1 + down) - origin.x, origin.x},
        {corners[1].y * (1 + across) - origin.y, corners[3].y * (1 + down) - origin.y, origin.y},
        {across, down, 1},
    }};
}

static double draw_inset(const stoker_operation *operation, random_stream *random, int32_t side) {
    const int32_t half = side / 2;
    return (double)random_below(random, (uint64_t)(operation->arguments[DISTORTION] * half) + 1);
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const stoker_shape shape = drawn->shape;
    const point last = {shape.width - 1, shape.height - 1};
    point corners[4];
    for (size_t corner = 0; corner < 4; corner++) {
        const double across = draw_inset(operation, random, shape.width);
        const double down = draw_inset(operation, random, shape.height);
        corners[corner] = (point){corner == 1 || corner == 2 ? last.x - across : across,
                                  corner >= 2 ? last.y - down : down};
    }
    matrix back = matrix_chain(matrix_inverse(from_unit_square(corners)),
                               matrix_affine(last.x, 0, 0, 0, last.y, 0));
    /* Three corners in a line, as in a sliver, define no map. */
    if (!isfinite(matrix_inverse(back).at[0][0])) {
        back = matrix_affine(1, 0, 0, 0, 1, 0);
    }
    const warp_style style = {(interpolation)operation_integer(operation, FILTER), BORDER_PILLOW,
                              operation_rest(operation, FILL)};
    return plan_projection(drawn, back, shape_size(shape), style, error);
}

/* Arguments: the distortion's scale, the filter and the fill. */
const operation_type random_perspective_operation = {"random_perspective", "uin+", draw};
