/* The mean of the pixels along a short line. */
#include "transform/filter/convolution.h"

#include <math.h>

enum { SIDE, ANGLE = SIDE + 2, DIRECTION = ANGLE + 2, SHIFTED = DIRECTION + 2 };

/* Halves go to the even side, and what lies beyond the square to its edge. */
static int32_t nearest_cell(double place, int32_t side) {
    return (int32_t)lrint(fmin(fmax(place, 0), side - 1));
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    int32_t side;
    RETURN_IF_FAILED(window_draw(operation, SIDE, random, &side, error));
    convolution line;
    RETURN_IF_FAILED(convolution_start(&line, side, drawn, error));
    const double radius = (side - 1) / 2.0;
    const double angle = operation_uniform(operation, ANGLE, random) * (M_PI / 180);
    const double direction = operation_uniform(operation, DIRECTION, random);
    const double shift = operation_integer(operation, SHIFTED) ? radius / 2 : 0;
    point middle = {radius, radius};
    middle.x += random_uniform(random, -shift, shift);
    middle.y += random_uniform(random, -shift, shift);

    const point heading = {cos(angle), sin(angle)};
    const double start = -radius * (1 - fmax(direction, 0));
    const double end = radius * (1 + fmin(direction, 0));
    int32_t cells[LARGEST_WINDOW];
    int32_t count = 0;
    for (int32_t index = 0; index < side; index++) {
        const double along = start + index * ((end - start) / (side - 1));
        const int32_t cell = nearest_cell(middle.y + heading.y * along, side) * side +
                             nearest_cell(middle.x + heading.x * along, side);
        if (count == 0 || cell != cells[count - 1]) {
            cells[count++] = cell;
        }
    }
    for (int32_t index = 0; index < count; index++) {
        line.weights[cells[index]] = 1 / (float)count;
    }
    return plan_convolution(drawn, line, error);
}

/* The least and the most side, angle in degrees, and direction; and whether the line is shifted. */
const operation_type motion_blur_operation = {"motion_blur", "ssnnnnb", draw};
