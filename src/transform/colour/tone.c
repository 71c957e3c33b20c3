/* Albumentations' changes of tone and of white balance, which are all curves. */
#include "transform/colour/curve.h"
#include "transform/colour/measure.h"
#include "transform/colour/planes.h"
#include "transform/operation.h"

#include <math.h>

/* Numbers: the gain, the offset as a share of `unit`, and whether to keep clear of clipping. */
static curve line_of(const double *numbers, double unit, double white) {
    double gain = numbers[0];
    double offset = numbers[1] * unit;
    if (numbers[2] != 0) {
        offset = CLAMP(offset, 0, white);
        gain = CLAMP(gain, -offset / white, (white - offset) / white);
    }
    return (curve){curve_line, {gain, offset}};
}

static stoker_status fit_line(const double *numbers, const stoker_image *image, curve *curves,
                              workspace *space, stoker_error *error) {
    (void)space;
    (void)error;
    const curve line = line_of(numbers, measure_mean(image), dtype_white(image->shape.dtype));
    for (int32_t channel = 0; channel < image->shape.channels; channel++) {
        curves[channel] = line;
    }
    return STOKER_OK;
}

static stoker_status draw_line(const stoker_operation *operation, random_stream *random,
                               plan *drawn, stoker_error *error) {
    const double brightness = operation_uniform(operation, 0, random);
    const double contrast = operation_uniform(operation, 2, random);
    const curve_fitter fitter = {fit_line, {1 + contrast, brightness, operation->arguments[5]}};
    const double white = dtype_white(drawn->shape.dtype);
    return operation_integer(operation, 4)
               ? plan_curve(drawn, line_of(fitter.numbers, white, white), error)
               : plan_fitted_curves(drawn, fitter, error);
}

/* Arguments: the least and most brightness, and contrast; whether brightness is a share of white
 * rather than of the mean; whether to keep clear of clipping. */
const operation_type brightness_contrast_operation = {"brightness_contrast", "nnnnbb", draw_line};

static stoker_status draw_shift(const stoker_operation *operation, random_stream *random,
                                plan *drawn, stoker_error *error) {
    curve *curves;
    RETURN_IF_FAILED(require_grey_or_rgb(drawn, "RGBShift", error));
    RETURN_IF_FAILED(plan_curves(drawn, &curves, error));
    for (size_t channel = 0; channel < (size_t)drawn->shape.channels; channel++) {
        const double shift = operation_uniform(operation, 2 * channel, random);
        curves[channel] = curve_shifting(shift, drawn->shape.dtype);
    }
    return STOKER_OK;
}

/* Arguments: the least and most shift of each channel, in 255ths of white. */
const operation_type shift_rgb_operation = {"shift_rgb", "nnnnnn", draw_shift};

/* Numbers: the exponent. */
static void raise_levels(const double *numbers, level_run run) {
    for (size_t item = 0; item < run.count; item++) {
        const double share = MAX(run.levels[item], 0) / (double)run.white;
        run.levels[item] = (float)(pow(share, numbers[0]) * run.white);
    }
}

static stoker_status draw_gamma(const stoker_operation *operation, random_stream *random,
                                plan *drawn, stoker_error *error) {
    const double exponent = operation_uniform(operation, 0, random);
    return plan_curve(drawn, (curve){raise_levels, {exponent}}, error);
}

/* Arguments: the least and most exponent. */
const operation_type gamma_operation = {"gamma", "pp", draw_gamma};

/* Numbers: the heights of the inner control points of a cubic Bézier curve. */
static void bend_levels(const double *numbers, level_run run) {
    const double rounding = run.dtype == STOKER_UINT8 ? 0.5 : 0;
    for (size_t item = 0; item < run.count; item++) {
        const double along = clamp_to_white(run.levels[item], run.white) / (double)run.white;
        const double rest = 1 - along;
        const double height =
            3 * rest * along * (rest * numbers[0] + along * numbers[1]) + along * along * along;
        run.levels[item] = (float)(height * run.white + rounding);
    }
}

static curve draw_bend(random_stream *random, double deviation) {
    const double low = 0.25 + deviation * random_normal(random);
    const double high = 0.75 + deviation * random_normal(random);
    return (curve){bend_levels, {CLAMP(low, 0, 1), CLAMP(high, 0, 1)}};
}

static stoker_status draw_tone_curve(const stoker_operation *operation, random_stream *random,
                                     plan *drawn, stoker_error *error) {
    curve *curves;
    RETURN_IF_FAILED(plan_curves(drawn, &curves, error));
    for (int32_t channel = 0; channel < drawn->shape.channels; channel++) {
        const bool own = channel == 0 || operation_integer(operation, 1);
        curves[channel] = own ? draw_bend(random, operation->arguments[0]) : curves[0];
    }
    return STOKER_OK;
}

/* Arguments: the standard deviation of the control points, and whether channels have their own. */
const operation_type tone_curve_operation = {"tone_curve", "ub", draw_tone_curve};

enum { WHITE_KELVIN = 6000, KELVIN_APART = 500, FIRST_GAIN = 4 };

/* Two draws in five are warmer than white. */
static double draw_kelvin(const stoker_operation *operation, random_stream *random) {
    const double limit = operation->arguments[random_uniform(random, 0, 1) < 0.4 ? 0 : 1];
    const double share = operation_integer(operation, 2) ? fabs(random_normal(random)) / 3
                                                         : random_uniform(random, 0, 1);
    return floor(WHITE_KELVIN + (limit - WHITE_KELVIN) * MIN(share, 1));
}

static stoker_status draw_illuminant(const stoker_operation *operation, random_stream *random,
                                     plan *drawn, stoker_error *error) {
    curve *curves;
    RETURN_IF_FAILED(require_rgb(drawn, "PlanckianJitter", error));
    RETURN_IF_FAILED(plan_curves(drawn, &curves, error));
    const size_t last = (operation->argument_count - FIRST_GAIN) / 2 - 1;
    const double exact = (draw_kelvin(operation, random) - operation->arguments[3]) / KELVIN_APART;
    const double place = CLAMP(exact, 0, (double)last);
    const size_t before = MIN((size_t)place, last - 1);
    const double *const gains = operation->arguments + FIRST_GAIN + 2 * before;
    for (size_t end = 0; end < 2; end++) {
        const double gain = gains[end] + (gains[2 + end] - gains[end]) * (place - (double)before);
        curves[2 * end] = (curve){curve_line, {gain, 0}};
    }
    return STOKER_OK;
}

/* Arguments: the least and most kelvin; whether the distribution is normal; then a table: its first
 * temperature, and red's and blue's gains at that one and at each KELVIN_APART more. */
const operation_type illuminant_operation = {"illuminant", "ssbswwww+", draw_illuminant};
