#include "transform/policy/action.h"

#include "transform/colour/adjust.h"
#include "transform/colour/planes.h"
#include "transform/filter/sharpness.h"
#include "transform/geometry/affine.h"

#include <math.h>
#include <stdlib.h>

warp_style policy_style(const stoker_operation *operation, size_t fill, bool as_pillow) {
    const border tensor =
        operation_integer(operation, POLICY_FILL_GIVEN) ? BORDER_FADED : BORDER_CONSTANT;
    return (warp_style){(interpolation)operation_integer(operation, POLICY_FILTER),
                        as_pillow ? BORDER_PILLOW : tensor, operation_rest(operation, fill)};
}

stoker_status policy_check(const policy *self, const plan *drawn, stoker_error *error) {
    if (self->bins < 2 || self->style.filter > INTERPOLATION_BICUBIC) {
        return FAIL(error, STOKER_INVALID, "%s needs 2 or more bins, and a filter up to bicubic",
                    self->title);
    }
    RETURN_IF_FAILED(require_grey_or_rgb(drawn, self->title, error));
    return channel_numbers_check(self->style.fill, drawn->shape, "fill", error);
}

/* As torch's float32 linspace, which counts from the nearer end. Shifts are truncated and
 * thresholds compared, so the last bit can matter. */
static double spaced(double first, double last, int32_t bin, int32_t bins) {
    const double stride = ((float)last - (float)first) / (float)(bins - 1);
    return (float)(bin < bins / 2 ? (float)first + stride * bin
                                  : (float)last - stride * (bins - 1 - bin));
}

static int32_t bits_at(const policy *self, int32_t bin) {
    const action_limits *const limits = self->limits;
    const double bins_a_bit = (self->bins - 1.0) / (limits->most_bits - limits->fewest_bits);
    return (int32_t)rintf((float)limits->most_bits - (float)bin / (float)bins_a_bit);
}

/* torch compares a tensor with it as a float32, and that can make it a whole level. */
static double threshold_at(const policy *self, int32_t bin, stoker_dtype dtype) {
    if (self->as_v1) {
        return spaced(dtype_white(dtype), 0, bin, self->bins);
    }
    const double threshold = dtype_white(dtype) * spaced(1, 0, bin, self->bins);
    return self->style.edge == BORDER_PILLOW ? threshold : (float)threshold;
}

static double greatest(const action_limits *limits, action chosen, stoker_shape shape) {
    switch (chosen) {
    case ACTION_SHEAR_X:
    case ACTION_SHEAR_Y:
        return limits->shear;
    case ACTION_TRANSLATE_X:
        return limits->shift_share * shape.width + limits->shift_pixels;
    case ACTION_TRANSLATE_Y:
        return limits->shift_share * shape.height + limits->shift_pixels;
    case ACTION_ROTATE:
        return limits->degrees;
    default:
        return limits->enhancement;
    }
}

/* About the top left corner. */
static stoker_status plan_shear(plan *drawn, const policy *self, point slopes,
                                stoker_error *error) {
    const point degrees = {atan(slopes.x) * (180 / M_PI), atan(slopes.y) * (180 / M_PI)};
    return plan_affine(drawn, (affine_motion){.scale = 1, .shear = degrees}, self->style, error);
}

/* By whole pixels, which no filter changes. As a crop, it also spares earlier steps some work. */
static stoker_status plan_shift(plan *drawn, const policy *self, int32_t across, int32_t down,
                                stoker_error *error) {
    if (abs(across) < drawn->shape.width && abs(down) < drawn->shape.height) {
        return plan_pad(drawn, (margins){across, down, -across, -down}, PAD_CONSTANT,
                        self->style.fill, error);
    }
    return plan_affine(drawn, (affine_motion){.scale = 1, .shift = {across, down}}, self->style,
                       error);
}

static stoker_status plan_signed(plan *drawn, const policy *self, action chosen, double amount,
                                 stoker_error *error) {
    switch (amount == 0 ? ACTION_IDENTITY : chosen) {
    case ACTION_SHEAR_X:
        return plan_shear(drawn, self, (point){amount, 0}, error);
    case ACTION_SHEAR_Y:
        return plan_shear(drawn, self, (point){0, amount}, error);
    case ACTION_TRANSLATE_X:
        return plan_shift(drawn, self, (int32_t)amount, 0, error);
    case ACTION_TRANSLATE_Y:
        return plan_shift(drawn, self, 0, (int32_t)amount, error);
    case ACTION_ROTATE:
        return plan_rotate(drawn, amount, self->style, error);
    case ACTION_BRIGHTNESS:
        return plan_brightness(drawn, 1 + amount, error);
    case ACTION_SATURATION:
        return plan_saturation(drawn, 1 + amount, error);
    case ACTION_CONTRAST:
        return plan_contrast(drawn, 1 + amount, error);
    case ACTION_SHARPNESS:
        return plan_sharpness(drawn, 1 + amount, error);
    default:
        return STOKER_OK;
    }
}

stoker_status plan_action(plan *drawn, const policy *self, action chosen, int32_t bin,
                          random_stream *random, stoker_error *error) {
    switch (chosen) {
    case ACTION_POSTERIZE:
        return plan_posterize(drawn, bits_at(self, bin), error);
    case ACTION_SOLARIZE:
        return plan_solarize(drawn, threshold_at(self, bin, drawn->shape.dtype), error);
    case ACTION_AUTOCONTRAST:
        return plan_autocontrast(drawn, error);
    case ACTION_EQUALIZE:
        return plan_equalize(drawn, error);
    case ACTION_INVERT:
        return plan_invert(drawn, error);
    default:
        break;
    }
    const double amount = spaced(0, greatest(self->limits, chosen, drawn->shape), bin, self->bins);
    return plan_signed(drawn, self, chosen, random_below(random, 2) ? amount : -amount, error);
}
