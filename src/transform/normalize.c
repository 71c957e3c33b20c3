#include "kernel/kernels.h"
#include "transform/operation.h"

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    arena *const memory = &space->scratch;
    const stoker_image from = *image;
    const size_t count = (size_t)given.width * (size_t)from.shape.channels;
    /* A whole row of each, so that the loop vectorises for any number of channels. */
    stoker_image means;
    stoker_image deviations;
    RETURN_IF_FAILED(image_of_colour(self->normalize.mean, from.shape, memory, &means, error));
    RETURN_IF_FAILED(
        image_of_colour(self->normalize.deviation, from.shape, memory, &deviations, error));
    RETURN_IF_FAILED(image_allocate(memory, from.shape, image, error));
    const float_kernels *const floats = &kernels_get()->floats;
    for (int32_t row = 0; row < given.height; row++) {
        floats->normalize((const float *)image_row(&from, row), (const float *)means.pixels,
                          (const float *)deviations.pixels, count, (float *)image_row(image, row));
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
