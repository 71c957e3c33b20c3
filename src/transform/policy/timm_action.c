/* One operation of timm's RandAugment and AutoAugment. Its magnitude is a real number, which may
 * itself be drawn, and its pixels are Pillow's. */
#include "transform/colour/adjust.h"
#include "transform/colour/curve.h"
#include "transform/colour/planes.h"
#include "transform/filter/pillow_blur.h"
#include "transform/filter/sharpness.h"
#include "transform/geometry/affine.h"
#include "transform/geometry/projection.h"

#include <math.h>

typedef enum timm_action {
    TIMM_SHEAR_X,
    TIMM_SHEAR_Y,
    TIMM_SHIFT_X,
    TIMM_SHIFT_Y,
    TIMM_SHIFT_X_BY_SHARE,
    TIMM_SHIFT_Y_BY_SHARE,
    TIMM_ROTATE,
    TIMM_AUTOCONTRAST,
    TIMM_EQUALIZE,
    TIMM_INVERT,
    TIMM_POSTERIZE,
    TIMM_SOLARIZE,
    TIMM_LIFT_DARKS,
    TIMM_SATURATION,
    TIMM_DESATURATE,
    TIMM_CONTRAST,
    TIMM_BRIGHTNESS,
    TIMM_SHARPNESS,
    TIMM_BLUR,
    TIMM_BLUR_UP_TO,
} timm_action;

enum { ACTION, FILTERS, MAGNITUDE = FILTERS + 2, DEVIATION, IS_UNIFORM, GREATEST_MAGNITUDE };
enum { BASE = GREATEST_MAGNITUDE + 1, SPAN, IS_SIGNED, IS_WHOLE, LEAST, MOST, FILL };
enum { FULL_MAGNITUDE = 10, DARK_LEVELS = 128, BITS = 8 };

static double draw_magnitude(const double *arguments, random_stream *random) {
    const double magnitude =
        arguments[IS_UNIFORM] != 0
            ? random_uniform(random, 0, arguments[MAGNITUDE])
            : arguments[MAGNITUDE] + arguments[DEVIATION] * random_normal(random);
    return fmax(fmin(magnitude, arguments[GREATEST_MAGNITUDE]), 0);
}

static double draw_amount(const double *arguments, random_stream *random) {
    const double exact = draw_magnitude(arguments, random) / FULL_MAGNITUDE * arguments[SPAN];
    const double change = arguments[IS_WHOLE] != 0 ? trunc(exact) : exact;
    const bool negated = arguments[IS_SIGNED] != 0 && random_below(random, 2);
    const double amount = arguments[BASE] + (negated ? -change : change);
    return fmax(fmin(amount, arguments[MOST]), arguments[LEAST]);
}

static stoker_status plan_move(plan *drawn, timm_action chosen, double amount, warp_style style,
                               stoker_error *error) {
    const point size = shape_size(drawn->shape);
    const matrix backs[] = {
        [TIMM_SHEAR_X] = matrix_affine(1, amount, 0, 0, 1, 0),
        [TIMM_SHEAR_Y] = matrix_affine(1, 0, 0, amount, 1, 0),
        [TIMM_SHIFT_X] = matrix_affine(1, 0, amount, 0, 1, 0),
        [TIMM_SHIFT_Y] = matrix_affine(1, 0, 0, 0, 1, amount),
        [TIMM_SHIFT_X_BY_SHARE] = matrix_affine(1, 0, amount * size.x, 0, 1, 0),
        [TIMM_SHIFT_Y_BY_SHARE] = matrix_affine(1, 0, 0, 0, 1, amount * size.y),
    };
    return chosen == TIMM_ROTATE ? plan_rotate(drawn, amount, style, error)
                                 : plan_projection(drawn, backs[chosen], size, style, error);
}

/* Numbers: what is added. */
static void lift_darks(const double *numbers, level_run run) {
    for (size_t item = 0; item < run.count; item++) {
        run.levels[item] += run.levels[item] < DARK_LEVELS ? (float)numbers[0] : 0;
    }
}

static stoker_status plan_change(plan *drawn, timm_action chosen, double amount,
                                 random_stream *random, stoker_error *error) {
    static const double least_sigma = 0.1;
    static const double full_sigma = 2;
    switch (chosen) {
    case TIMM_AUTOCONTRAST:
        return plan_autocontrast(drawn, error);
    case TIMM_EQUALIZE:
        return plan_equalize(drawn, error);
    case TIMM_INVERT:
        return plan_invert(drawn, error);
    case TIMM_POSTERIZE:
        return plan_posterize(drawn, (int32_t)CLAMP(amount, 0, BITS), error);
    case TIMM_SOLARIZE:
        return plan_solarize(drawn, amount, error);
    case TIMM_LIFT_DARKS:
        return plan_curve(drawn, (curve){lift_darks, {amount}}, error);
    case TIMM_SATURATION:
        return plan_saturation(drawn, amount, error);
    case TIMM_DESATURATE:
        return plan_saturation(drawn, CLAMP(1 - amount, 0, 1), error);
    case TIMM_CONTRAST:
        return plan_contrast(drawn, amount, error);
    case TIMM_BRIGHTNESS:
        return plan_brightness(drawn, amount, error);
    case TIMM_SHARPNESS:
        return plan_sharpness(drawn, amount, error);
    case TIMM_BLUR:
        return plan_pillow_blur(drawn, amount, error);
    case TIMM_BLUR_UP_TO:
        return plan_pillow_blur(drawn, random_uniform(random, least_sigma, full_sigma * amount),
                                error);
    default:
        return FAIL(error, STOKER_INVALID, "timm_action has no action %d", (int)chosen);
    }
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    if (drawn->shape.dtype != STOKER_UINT8) {
        return FAIL(error, STOKER_INVALID,
                    "timm's policies take 8-bit images; put them before any change of dtype");
    }
    RETURN_IF_FAILED(require_grey_or_rgb(drawn, "a policy of timm's", error));
    const timm_action chosen = (timm_action)operation_integer(operation, ACTION);
    const double amount = draw_amount(operation->arguments, random);
    if (chosen > TIMM_ROTATE) {
        return plan_change(drawn, chosen, amount, random, error);
    }
    const int32_t filter = operation_integer(operation, FILTERS + random_below(random, 2));
    const warp_style style = {(interpolation)filter, BORDER_PILLOW,
                              operation_rest(operation, FILL)};
    return plan_move(drawn, chosen, amount, style, error);
}

/* Arguments: the action, and two filters to choose from. The magnitude, its standard deviation,
 * whether it is instead uniform from 0, and its limit. The amount at no magnitude, what the full
 * one adds, whether that has a random sign and whether it is truncated, the least and the most
 * amount. The fill. */
const operation_type timm_action_operation = {"timm_action", "ziinwbwnnbbnnn+", draw};
