/* Inverting, solarizing, posterizing and stretching levels. */
#include "transform/colour/adjust.h"
#include "transform/colour/curve.h"
#include "transform/colour/measure.h"
#include "transform/operation.h"

#include <math.h>

/* Numbers: the threshold. */
static void solarize(const double *numbers, level_run run) {
    const float threshold = (float)numbers[0];
    for (size_t item = 0; item < run.count; item++) {
        const float level = run.levels[item];
        run.levels[item] = level >= threshold ? run.white - level : level;
    }
}

stoker_status plan_solarize(plan *drawn, double threshold, stoker_error *error) {
    const double least = drawn->shape.dtype == STOKER_FLOAT32 ? threshold : ceil(threshold);
    return plan_curve(drawn, (curve){solarize, {least}}, error);
}

stoker_status plan_invert(plan *drawn, stoker_error *error) {
    return plan_solarize(drawn, -INFINITY, error);
}

/* Numbers: how many levels remain, a power of two. */
static void posterize(const double *numbers, level_run run) {
    const float kept = (float)numbers[0];
    const float size = (run.dtype == STOKER_FLOAT32 ? 1 : run.white + 1) / kept;
    for (size_t item = 0; item < run.count; item++) {
        run.levels[item] = (float)(int32_t)clamp_to_white(run.levels[item] / size, kept - 1) * size;
    }
}

stoker_status plan_posterize(plan *drawn, int32_t bits, stoker_error *error) {
    if (bits < 0 || bits > 8) {
        return FAIL(error, STOKER_INVALID, "posterizing keeps from 0 to 8 bits, not %d", bits);
    }
    return plan_curve(drawn, (curve){posterize, {1 << bits}}, error);
}

/* Numbers: the levels that become black and white. In this order, it truncates as Pillow does. */
static void stretch(const double *numbers, level_run run) {
    const double gain = run.white / (numbers[1] - numbers[0]);
    const double offset = -numbers[0] * gain;
    for (size_t item = 0; item < run.count; item++) {
        const double level = run.levels[item] * gain + offset;
        run.levels[item] = run.dtype == STOKER_UINT8 ? (float)(int32_t)level
                                                     : clamp_to_white((float)level, run.white);
    }
}

static stoker_status fit_stretch(const double *numbers, const stoker_image *image, curve *curves,
                                 workspace *space, stoker_error *error) {
    (void)numbers;
    level_range *ranges;
    RETURN_IF_FAILED(measure_ranges(image, &ranges, space, error));
    for (int32_t channel = 0; channel < image->shape.channels; channel++) {
        const level_range range = ranges[channel];
        curves[channel] = range.lowest < range.highest
                              ? (curve){stretch, {range.lowest, range.highest}}
                              : (curve){curve_line, {1, 0}};
    }
    return STOKER_OK;
}

stoker_status plan_autocontrast(plan *drawn, stoker_error *error) {
    return plan_fitted_curves(drawn, (curve_fitter){fit_stretch, {0}}, error);
}

static stoker_status draw_invert(const stoker_operation *operation, random_stream *random,
                                 plan *drawn, stoker_error *error) {
    (void)operation;
    (void)random;
    return plan_invert(drawn, error);
}

const operation_type invert_operation = {"invert", "", draw_invert};

static stoker_status draw_solarize(const stoker_operation *operation, random_stream *random,
                                   plan *drawn, stoker_error *error) {
    (void)random;
    const double threshold = operation->arguments[0];
    if (drawn->shape.dtype == STOKER_FLOAT32 && threshold > 1) {
        return FAIL(error, STOKER_INVALID,
                    "RandomSolarize's threshold must be at most 1 for a float image, not %g",
                    threshold);
    }
    return plan_solarize(drawn, threshold, error);
}

/* Arguments: the threshold, on the scale of the image's dtype. */
const operation_type solarize_operation = {"solarize", "n", draw_solarize};

static stoker_status draw_posterize(const stoker_operation *operation, random_stream *random,
                                    plan *drawn, stoker_error *error) {
    (void)random;
    return plan_posterize(drawn, operation_integer(operation, 0), error);
}

/* Arguments: the bits to keep. */
const operation_type posterize_operation = {"posterize", "z", draw_posterize};

static stoker_status draw_autocontrast(const stoker_operation *operation, random_stream *random,
                                       plan *drawn, stoker_error *error) {
    (void)operation;
    (void)random;
    return plan_autocontrast(drawn, error);
}

const operation_type autocontrast_operation = {"autocontrast", "", draw_autocontrast};
