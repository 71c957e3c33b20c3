#include "transform/colour/curve.h"

#include "kernel/wide.h"
#include "transform/colour/planes.h"

#include <math.h>

void curve_line(const double *numbers, level_run run) {
    const float gain = (float)numbers[0];
    const float offset = (float)numbers[1];
    for (size_t item = 0; item < run.count; item++) {
        run.levels[item] = clamp_to_white(run.levels[item] * gain + offset, run.white);
    }
}

curve curve_shifting(double shift, stoker_dtype dtype) {
    const double scaled = shift * dtype_white(dtype) / UINT8_MAX;
    return (curve){curve_line, {1, dtype == STOKER_UINT8 ? trunc(shift) : scaled}};
}

static bool curve_equal(curve a, curve b) {
    return a.change == b.change && a.numbers[0] == b.numbers[0] && a.numbers[1] == b.numbers[1];
}

static void tabulate_curve(curve chosen, uint8_t *map) {
    float levels[LEVELS];
    for (int32_t level = 0; level < LEVELS; level++) {
        levels[level] = (float)level;
    }
    if (chosen.change) {
        chosen.change(chosen.numbers, (level_run){levels, LEVELS, STOKER_UINT8, UINT8_MAX});
    }
    wide_store(levels, LEVELS, STOKER_UINT8, map);
}

static void tabulate_curves(const curve *curves, int32_t channels, uint8_t *maps) {
    for (int32_t channel = 0; channel < channels; channel++, maps += LEVELS) {
        if (channel > 0 && curve_equal(curves[channel], curves[channel - 1])) {
            memcpy(maps, maps - LEVELS, LEVELS);
        } else {
            tabulate_curve(curves[channel], maps);
        }
    }
}

static stoker_status apply_curves(const curve *curves, stoker_image *image, workspace *space,
                                  stoker_error *error) {
    const stoker_image from = *image;
    const stoker_dtype dtype = from.shape.dtype;
    const size_t width = (size_t)from.shape.width;
    const level_run run = {arena_allocate(&space->scratch, width, sizeof(float)), width, dtype,
                           (float)dtype_white(dtype)};
    if (!run.levels) {
        return FAIL_NO_MEMORY(error);
    }
    RETURN_IF_FAILED(image_allocate(&space->scratch, from.shape, image, error));
    for (int32_t row = 0; row < from.shape.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        for (int32_t channel = 0; channel < from.shape.channels; channel++) {
            plane_load(&from, row, channel, run.levels);
            if (curves[channel].change) {
                curves[channel].change(curves[channel].numbers, run);
            }
            plane_store(run.levels, image, row, channel);
        }
    }
    return STOKER_OK;
}

static stoker_status tabulate(const step *self, const stoker_image *image, uint8_t *maps,
                              workspace *space, stoker_error *error) {
    (void)image;
    (void)space;
    (void)error;
    tabulate_curves(self->parameters, self->from.channels, maps);
    return STOKER_OK;
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    (void)given;
    return apply_curves(self->parameters, image, space, error);
}

static const step_type curves_step = {.apply = apply, .tabulate = tabulate};

static stoker_status allocate_curves(int32_t channels, workspace *space, curve **curves,
                                     stoker_error *error) {
    *curves = arena_allocate(&space->scratch, (size_t)channels, sizeof **curves);
    if (!*curves) {
        return FAIL_NO_MEMORY(error);
    }
    memset(*curves, 0, (size_t)channels * sizeof **curves);
    return STOKER_OK;
}

stoker_status plan_curves(plan *drawn, curve **curves, stoker_error *error) {
    RETURN_IF_FAILED(allocate_curves(drawn->shape.channels, drawn->space, curves, error));
    plan_append(drawn, &curves_step, drawn->shape)->parameters = *curves;
    return STOKER_OK;
}

stoker_status plan_curve(plan *drawn, curve shared, stoker_error *error) {
    curve *curves;
    RETURN_IF_FAILED(plan_curves(drawn, &curves, error));
    for (int32_t channel = 0; channel < drawn->shape.channels; channel++) {
        curves[channel] = shared;
    }
    return STOKER_OK;
}

static stoker_status fit(const step *self, const stoker_image *image, curve **curves,
                         workspace *space, stoker_error *error) {
    const curve_fitter *const fitter = self->parameters;
    RETURN_IF_FAILED(allocate_curves(self->from.channels, space, curves, error));
    return fitter->fit(fitter->numbers, image, *curves, space, error);
}

static stoker_status tabulate_fitted(const step *self, const stoker_image *image, uint8_t *maps,
                                     workspace *space, stoker_error *error) {
    curve *curves;
    RETURN_IF_FAILED(fit(self, image, &curves, space, error));
    tabulate_curves(curves, self->from.channels, maps);
    return STOKER_OK;
}

static stoker_status apply_fitted(const step *self, rectangle given, stoker_image *image,
                                  workspace *space, stoker_error *error) {
    (void)given;
    curve *curves;
    RETURN_IF_FAILED(fit(self, image, &curves, space, error));
    *image = image_view(image, self->needed);
    return apply_curves(curves, image, space, error);
}

static const step_type fitted_step = {
    .map_back = step_whole, .apply = apply_fitted, .tabulate = tabulate_fitted};

stoker_status plan_fitted_curves(plan *drawn, curve_fitter fitter, stoker_error *error) {
    return plan_append_with(drawn, &fitted_step, drawn->shape, &fitter, sizeof fitter, error);
}
