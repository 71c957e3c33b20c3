#include "transform/colour/hsv.h"

#include "transform/colour/curve.h"
#include "transform/convert.h"
#include "transform/operation.h"

#include <math.h>

colour colour_to_hsv(colour rgb) {
    const float red = rgb.levels[0];
    const float green = rgb.levels[1];
    const float blue = rgb.levels[2];
    const float value = colour_highest(rgb);
    const float chroma = value - colour_lowest(rgb);
    if (chroma == 0 || value == 0) {
        return (colour){{0, 0, value}};
    }
    const float sixths = value == red     ? (green - blue) / chroma
                         : value == green ? 2 + (blue - red) / chroma
                                          : 4 + (red - green) / chroma;
    return (colour){{sixths / 6 + (float)(sixths < 0), chroma / value, value}};
}

colour colour_from_hsv(colour hsv) {
    const float sixths = 6 * (hsv.levels[0] - floorf(hsv.levels[0]));
    const float value = hsv.levels[2];
    colour rgb;
    for (int plane = 0; plane < 3; plane++) {
        /* A channel is at the value within a sixth of its own hue, and lowest beyond two. */
        const float away = fabsf(sixths - (float)(2 * plane));
        const float fall = clamp_to_white(MIN(away, 6 - away) - 1, 1);
        rgb.levels[plane] = value * (1 - hsv.levels[1] * fall);
    }
    return rgb;
}

static void shift_strip(strip *pixels, hsv_shift shift) {
    const colour_kernels *const kernel = &kernels_get()->colour;
    kernel->to_hsv(&pixels->planes, shift.turn);
    kernel->shift_hsv(&pixels->planes, shift);
    kernel->from_hsv(&pixels->planes, shift.turn);
}

/* Numbers: shifts of hue, saturation and value, each as a share of its range. */
static colour shift_colour(const double *numbers, colour given) {
    colour hsv = colour_to_hsv(given);
    const float saturation = hsv.levels[1] == 0 ? 0 : hsv.levels[1] + (float)numbers[1];
    hsv.levels[0] += (float)numbers[0];
    hsv.levels[1] = clamp_to_white(saturation, 1);
    hsv.levels[2] = clamp_to_white(hsv.levels[2] + (float)numbers[2], 1);
    return colour_from_hsv(hsv);
}

static void turn_strip(const double *numbers, strip *pixels) {
    const uint8_t steps = (uint8_t)(int32_t)(numbers[0] * UINT8_MAX);
    shift_strip(pixels, (hsv_shift){.turn = TURN_PILLOW, .hue = steps});
}

stoker_status plan_hue(plan *drawn, double turn, stoker_error *error) {
    RETURN_IF_FAILED(require_grey_or_rgb(drawn, "a change of hue", error));
    if (drawn->shape.channels == 1) {
        return STOKER_OK;
    }
    const recolouring change = {turn_strip, shift_colour, {CLAMP(turn, -0.5, 0.5)}};
    if (!plan_imitates_byte_tensor(drawn)) {
        return plan_recolour(drawn, change, 3, error);
    }
    /* Pillow cuts hue to 256 steps, and a tensor goes through floats. */
    plan_convert(drawn, STOKER_FLOAT32, SCALING_MULTIPLY);
    RETURN_IF_FAILED(plan_recolour(drawn, change, 3, error));
    plan_convert(drawn, STOKER_UINT8, SCALING_MULTIPLY);
    return STOKER_OK;
}

/* Numbers, in these two: the shifts in OpenCV's units for uint8. */
static void shift_strip_by_levels(const double *numbers, strip *pixels) {
    const int32_t hue = (int32_t)floor(numbers[0]) + TURN_OPENCV;
    shift_strip(pixels, (hsv_shift){TURN_OPENCV, (uint8_t)(hue % TURN_OPENCV), (int16_t)numbers[1],
                                    (int16_t)numbers[2]});
}

static colour shift_colour_by_levels(const double *numbers, colour given) {
    const double shares[] = {numbers[0] / TURN_OPENCV, numbers[1] / UINT8_MAX,
                             numbers[2] / UINT8_MAX};
    return shift_colour(shares, given);
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    RETURN_IF_FAILED(require_grey_or_rgb(drawn, "HueSaturationValue", error));
    recolouring change = {shift_strip_by_levels, shift_colour_by_levels, {0}};
    bool changes = false;
    for (size_t index = 0; index < 3; index++) {
        const double shift = operation_uniform(operation, 2 * index, random);
        const double most = index == 0 ? TURN_OPENCV : UINT8_MAX;
        change.numbers[index] = CLAMP(shift, -most, most);
        changes |= shift != 0;
    }
    if (drawn->shape.channels == 1) {
        return plan_curve(drawn, curve_shifting(change.numbers[2], drawn->shape.dtype), error);
    }
    return changes ? plan_recolour(drawn, change, 3, error) : STOKER_OK;
}

/* Arguments: the least and most shift of hue (of 180), of saturation and of value (of 255). */
const operation_type shift_hsv_operation = {"shift_hsv", "nnnnnn", draw};
