/* Bleaches the darker pixels: their lightness is multiplied, and their hue and saturation stay. */
#include "transform/colour/curve.h"
#include "transform/colour/planes.h"
#include "transform/operation.h"

#include <math.h>

/* Numbers, in these two: the lightness below which pixels change, from 0 to 1, and the gain. */
static void bleach_strip(const double *numbers, strip *pixels) {
    kernels_get()->colour.bleach(&pixels->planes, (int32_t)ceil(numbers[0] * UINT8_MAX),
                                 (float)MIN(numbers[1], LEVELS));
}

static colour bleach_colour(const double *numbers, colour given) {
    const float lightness = (colour_highest(given) + colour_lowest(given)) / 2;
    if (lightness <= 0 || lightness >= numbers[0]) {
        return given;
    }
    const float bleached = clamp_to_white(lightness * (float)numbers[1], 1);
    const float scale = MIN(bleached, 1 - bleached) / MIN(lightness, 1 - lightness);
    for (int plane = 0; plane < 3; plane++) {
        given.levels[plane] =
            clamp_to_white(bleached + (given.levels[plane] - lightness) * scale, 1);
    }
    return given;
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    RETURN_IF_FAILED(require_rgb(drawn, "RandomSnow", error));
    const double below = operation_uniform(operation, 0, random) / 2 + 1.0 / 3;
    const recolouring change = {bleach_strip, bleach_colour, {below, operation->arguments[2]}};
    return plan_recolour(drawn, change, 3, error);
}

/* Arguments: the least and most snow point, and the gain. */
const operation_type snow_operation = {"snow", "uup", draw};
