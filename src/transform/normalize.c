#include "transform/operation.h"

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    arena *const memory = &space->scratch;
    const stoker_image from = *image;
    const size_t count = (size_t)given.width * (size_t)from.shape.channels;
    /* A whole row of each, so that the loop vectorises for any number of channels. */
    float *const means = arena_allocate(memory, count, 2 * sizeof *means);
    if (!means) {
        return FAIL_NO_MEMORY(error);
    }
    float *const deviations = means + count;
    for (size_t item = 0; item < count;) {
        for (int32_t channel = 0; channel < from.shape.channels; channel++, item++) {
            means[item] = (float)channel_number(self->normalize.mean, channel);
            deviations[item] = (float)channel_number(self->normalize.deviation, channel);
        }
    }
    RETURN_IF_FAILED(image_allocate(memory, from.shape, image, error));
    for (int32_t row = 0; row < given.height; row++) {
        const float *const levels = (const float *)image_row(&from, row);
        float *const results = (float *)image_row(image, row);
        for (size_t item = 0; item < count; item++) {
            results[item] = (levels[item] - means[item]) / deviations[item];
        }
    }
    return STOKER_OK;
}

static const step_type normalize_step = {.apply = apply, .by_level = true};

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    (void)random;
    const size_t count = operation->argument_count / 2;
    const channel_numbers mean = {operation->arguments, count};
    if (operation->argument_count % 2) {
        return FAIL(error, STOKER_INVALID, "normalize takes as many deviations as means");
    }
    if (drawn->shape.dtype != STOKER_FLOAT32) {
        return FAIL(error, STOKER_INVALID,
                    "Normalize needs a float image; put ToTensor() or ToDtype(\"float32\", "
                    "scale=True) before it");
    }
    RETURN_IF_FAILED(channel_numbers_check(mean, drawn->shape, "Normalize's mean", error));
    step *const added = plan_append(drawn, &normalize_step, drawn->shape);
    added->normalize.mean = mean;
    added->normalize.deviation = operation_rest(operation, count);
    return STOKER_OK;
}

/* Arguments: the means, then as many standard deviations. */
const operation_type normalize_operation = {"normalize", "nn+", draw};
