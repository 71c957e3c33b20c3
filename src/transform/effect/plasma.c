/* Albumentations' PlasmaBrightnessContrast and PlasmaShadow. */
#include "transform/colour/measure.h"
#include "transform/effect/painter.h"
#include "transform/effect/plasma_pattern.h"
#include "transform/effect/shade.h"
#include "transform/operation.h"

enum { ROUGHNESS, SHADOW, BRIGHTNESS = SHADOW, CONTRAST = BRIGHTNESS + 2 };

/* The gain and the lift are a shading's. The contrast follows, about the mean of their result. */
typedef struct plasma {
    uint64_t key;
    double roughness;
    double gain;
    double lift;
    double contrast;
} plasma;

static rectangle map_back(const step *self) {
    const plasma *const drawn = self->parameters;
    return drawn->contrast != 0 ? step_whole(self) : self->needed;
}

static stoker_status shade_part(const plasma_pattern *pattern, double gain, double lift,
                                rectangle part, stoker_image *image, workspace *space,
                                stoker_error *error) {
    const stoker_image from = *image;
    RETURN_IF_FAILED(image_allocate(&space->scratch, from.shape, image, error));
    shading how = {NULL, pattern->scale, pattern->offset, (float)gain, (float)lift};
    for (int32_t row = 0; row < part.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        how.pattern = pattern->values + (size_t)(part.top + row) * pattern->pitch + part.left;
        shade_row(&how, &from, row, image);
    }
    return STOKER_OK;
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const plasma *const drawn = self->parameters;
    plasma_pattern pattern;
    RETURN_IF_FAILED(
        plasma_pattern_make(&pattern, self->from, drawn->roughness, drawn->key, space, error));
    if (drawn->gain != 0 || drawn->lift != 0) {
        RETURN_IF_FAILED(
            shade_part(&pattern, drawn->gain, drawn->lift, given, image, space, error));
    }
    if (drawn->contrast == 0) {
        return STOKER_OK;
    }
    const double mean = measure_mean(image) / dtype_white(self->from.dtype);
    *image = image_view(image, self->needed);
    return shade_part(&pattern, drawn->contrast, -drawn->contrast * mean, self->needed, image,
                      space, error);
}

static const step_type plasma_step = {.map_back = map_back, .apply = apply};

static stoker_status plan_plasma(plasma made, const stoker_operation *operation,
                                 random_stream *random, plan *drawn, stoker_error *error) {
    RETURN_IF_FAILED(require_bounded_area(drawn->shape, "a plasma", error));
    /* Each row of the pattern is padded to whole vectors. */
    RETURN_IF_FAILED(require_bounded_height(drawn->shape, "a plasma", error));
    made.key = random_bits(random);
    made.roughness = operation->arguments[ROUGHNESS];
    return plan_append_with(drawn, &plasma_step, drawn->shape, &made, sizeof made, error);
}

static stoker_status draw_brightness_contrast(const stoker_operation *operation,
                                              random_stream *random, plan *drawn,
                                              stoker_error *error) {
    const double lift = operation_uniform(operation, BRIGHTNESS, random);
    const double contrast = operation_uniform(operation, CONTRAST, random);
    const plasma made = {.lift = CLAMP(lift, -1, 1), .contrast = CLAMP(contrast, -1, 1)};
    return plan_plasma(made, operation, random, drawn, error);
}

static stoker_status draw_shadow(const stoker_operation *operation, random_stream *random,
                                 plan *drawn, stoker_error *error) {
    const plasma made = {.gain = -operation_uniform(operation, SHADOW, random)};
    return plan_plasma(made, operation, random, drawn, error);
}

/* Arguments: the roughness, then the least and most brightness and contrast, from -1 to 1. */
const operation_type plasma_brightness_contrast_operation = {"plasma_brightness_contrast", "pnnnn",
                                                             draw_brightness_contrast};

/* Arguments: the roughness, and the least and most intensity. */
const operation_type plasma_shadow_operation = {"plasma_shadow", "puu", draw_shadow};
