/* Flattens each channel's histogram. Other dtypes go through uint8, as in torchvision. */
#include "transform/canvas.h"
#include "transform/colour/adjust.h"
#include "transform/colour/measure.h"
#include "transform/colour/planes.h"
#include "transform/operation.h"

static void equalize_channel(const uint64_t *counts, uint64_t pixels, uint8_t *map) {
    size_t highest = LEVELS - 1;
    while (counts[highest] == 0) {
        highest--;
    }
    const uint64_t share = (pixels - counts[highest]) / (LEVELS - 1);
    uint64_t below = share / 2;
    for (size_t level = 0; level < LEVELS; level++) {
        map[level] = (uint8_t)(share == 0 ? level : MIN(below / share, UINT8_MAX));
        below += counts[level];
    }
}

static stoker_status tabulate(const step *self, const stoker_image *image, uint8_t *maps,
                              workspace *space, stoker_error *error) {
    uint64_t *counts;
    RETURN_IF_FAILED(measure_histograms(image, &counts, space, error));
    const uint64_t pixels = (uint64_t)self->from.width * (uint64_t)self->from.height;
    for (size_t channel = 0; channel < (size_t)self->from.channels; channel++) {
        equalize_channel(counts + channel * LEVELS, pixels, maps + channel * LEVELS);
    }
    return STOKER_OK;
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    (void)given;
    uint8_t *const maps = arena_allocate(&space->scratch, (size_t)self->from.channels, LEVELS);
    if (!maps) {
        return FAIL_NO_MEMORY(error);
    }
    RETURN_IF_FAILED(image_rescale(image, STOKER_UINT8, space, error));
    RETURN_IF_FAILED(tabulate(self, image, maps, space, error));
    canvas equalized = {.image = image_view(image, self->needed), .maps = maps};
    RETURN_IF_FAILED(canvas_settle(&equalized, &space->scratch, error));
    *image = equalized.image;
    return image_rescale(image, self->to.dtype, space, error);
}

static const step_type equalize_step = {
    .map_back = step_whole, .apply = apply, .tabulate = tabulate};

stoker_status plan_equalize(plan *drawn, stoker_error *error) {
    (void)error;
    plan_append(drawn, &equalize_step, drawn->shape);
    return STOKER_OK;
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    (void)operation;
    (void)random;
    return plan_equalize(drawn, error);
}

const operation_type equalize_operation = {"equalize", "", draw};
