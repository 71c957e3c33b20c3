/* Brightness, contrast and saturation: blends with black, with the mean and with grey. */
#include "transform/colour/adjust.h"
#include "transform/colour/curve.h"
#include "transform/colour/measure.h"
#include "transform/colour/planes.h"

#include <math.h>

/* In float32 and in this order, it is Pillow's to the last bit. */
static float blend(float base, float level, float factor, float white) {
    return clamp_to_white(base + factor * (level - base), white);
}

/* Numbers: the base and the factor. */
static void blend_levels(const double *numbers, level_run run) {
    const float base = (float)numbers[0];
    const float factor = (float)numbers[1];
    for (size_t item = 0; item < run.count; item++) {
        run.levels[item] = blend(base, run.levels[item], factor, run.white);
    }
}

stoker_status plan_brightness(plan *drawn, double factor, stoker_error *error) {
    return plan_curve(drawn, (curve){blend_levels, {0, factor}}, error);
}

static stoker_status fit_contrast(const double *numbers, const stoker_image *image, curve *curves,
                                  workspace *space, stoker_error *error) {
    (void)space;
    (void)error;
    const double mean = measure_mean_luma(image);
    const double base = image->shape.dtype == STOKER_UINT8 ? floor(mean + 0.5) : mean;
    for (int32_t channel = 0; channel < image->shape.channels; channel++) {
        curves[channel] = (curve){blend_levels, {base, numbers[0]}};
    }
    return STOKER_OK;
}

stoker_status plan_contrast(plan *drawn, double factor, stoker_error *error) {
    RETURN_IF_FAILED(require_grey_or_rgb(drawn, "a change of contrast", error));
    return plan_fitted_curves(drawn, (curve_fitter){fit_contrast, {factor}}, error);
}

static void saturate_strip(const double *numbers, strip *pixels) {
    const colour_kernels *const kernel = &kernels_get()->colour;
    const float factor = (float)CLAMP(numbers[0], -MOST_BLEND_FACTOR, MOST_BLEND_FACTOR);
    kernel->luma(&pixels->planes, pixels->spare.levels[0]);
    kernel->blend(pixels->spare.levels[0], factor, &pixels->planes);
}

static colour saturate_colour(const double *numbers, colour given) {
    const float grey = colour_luma(given);
    for (int plane = 0; plane < 3; plane++) {
        given.levels[plane] = blend(grey, given.levels[plane], (float)numbers[0], 1);
    }
    return given;
}

stoker_status plan_saturation(plan *drawn, double factor, stoker_error *error) {
    RETURN_IF_FAILED(require_grey_or_rgb(drawn, "a change of saturation", error));
    if (drawn->shape.channels == 1) {
        return STOKER_OK;
    }
    return plan_recolour(drawn, (recolouring){saturate_strip, saturate_colour, {factor}}, 3, error);
}
