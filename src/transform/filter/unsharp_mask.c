/* Adds a share of the image's difference from its blur, under a mask of where that is large. The
 * mask is blurred too. As a blur keeps a mirrored image mirrored, the margins of the mask are made
 * from margins of the image that are twice as wide. */
#include "transform/filter/separable.h"

#include <math.h>

typedef struct unsharp_parameters {
    reach around;
    profile image_blur;
    profile mask_blur;
    float share;
    float threshold; /* in the image's levels */
} unsharp_parameters;

typedef struct unsharp_work {
    const unsharp_parameters *own;
    line_reader reader;
    separable image_blur;
    separable mask_blur;
    line_ring inputs;  /* from the row that is made next on */
    line_ring changes; /* likewise */
    void *blurred;
    void *marks;
} unsharp_work;

static bool allocate(unsharp_work *self, size_t items, arena *memory) {
    const unsharp_parameters *const own = self->own;
    const line_reader *const reader = &self->reader;
    const size_t marked = items + 2 * (size_t)own->mask_blur.radius * reader->channels;
    self->blurred = line_allocate(memory, marked, reader->form);
    self->marks = line_allocate(memory, marked, reader->form);
    return self->blurred && self->marks &&
           separable_init(&self->image_blur, &own->image_blur, &own->image_blur, reader, marked,
                          memory) &&
           separable_init(&self->mask_blur, &own->mask_blur, &own->mask_blur, reader, items,
                          memory) &&
           line_ring_init(&self->inputs, own->around.down + 1, reader->items, reader->form,
                          memory) &&
           line_ring_init(&self->changes, own->mask_blur.radius + 1, marked, reader->form, memory);
}

static void find_float_edges(const unsharp_work *self, const float *input, float *changes) {
    const float white = (float)dtype_white(self->reader.image.shape.dtype);
    const float *const blurred = self->blurred;
    float *const marks = self->marks;
    for (size_t item = 0; item < self->image_blur.items; item++) {
        const float difference = input[item] - blurred[item];
        const float raised = input[item] + self->own->share * difference;
        changes[item] = CLAMP(raised, 0, white) - input[item];
        marks[item] = fabsf(difference) > self->own->threshold ? 1 : 0;
    }
}

static void find_edges(unsharp_work *self) {
    const unsharp_parameters *const own = self->own;
    const line_reader *const reader = &self->reader;
    const void *const input =
        line_from(line_ring_window(&self->inputs)[own->mask_blur.radius],
                  (size_t)own->image_blur.radius * reader->channels, reader->form);
    void *const changes = line_ring_advance(&self->changes);
    separable_pull(&self->image_blur, self->blurred);
    if (reader->form == LINE_FINE) {
        const int32_t fraction = (int32_t)(own->share * (1 << FRACTION_BITS));
        reader->kernels->find_edges(input, self->blurred, (int16_t)MIN(fraction, INT16_MAX),
                                    (int16_t)(own->threshold * (1 << FINE_BITS)),
                                    self->image_blur.items, changes, self->marks);
    } else {
        find_float_edges(self, input, changes);
    }
    separable_push(&self->mask_blur, self->marks);
}

static void raise_edges(const unsharp_work *self, const stoker_image *image, int32_t row) {
    const line_reader *const reader = &self->reader;
    const size_t items = self->mask_blur.items;
    const void *const input =
        line_from(*line_ring_window(&self->inputs), (reader->items - items) / 2, reader->form);
    const void *const changes = line_from(*line_ring_window(&self->changes),
                                          (self->image_blur.items - items) / 2, reader->form);
    separable_pull(&self->mask_blur, self->marks);
    if (reader->form == LINE_FINE) {
        reader->kernels->raise_edges(input, changes, self->marks, items, image_row(image, row));
        return;
    }
    float *const line = self->marks;
    for (size_t item = 0; item < items; item++) {
        line[item] = ((const float *)input)[item] + line[item] * ((const float *)changes)[item];
    }
    line_store(line, true, image, row);
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const unsharp_parameters *const own = self->parameters;
    const line_form form = separable_form(self->to.dtype, own->image_blur.radius);
    unsharp_work work = {.own = own};
    RETURN_IF_FAILED(filter_begin(self, given, form, image, &work.reader, space, error));
    if (!allocate(&work, row_items(image), &space->scratch)) {
        return FAIL_NO_MEMORY(error);
    }
    for (int32_t row = -2 * own->around.down; row < image->shape.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        void *const line = line_ring_advance(&work.inputs);
        line_read(&work.reader, line);
        separable_push(&work.image_blur, line);
        if (row >= -2 * own->mask_blur.radius) {
            find_edges(&work);
        }
        if (row >= 0) {
            raise_edges(&work, image, row);
        }
    }
    return STOKER_OK;
}

static const step_type unsharp_step = {.map_back = filter_map_back, .apply = apply, .tiled = true};

enum { SIDE, SIGMA = SIDE + 2, SHARE = SIGMA + 2, THRESHOLD = SHARE + 2, MASKED };

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const stoker_dtype dtype = drawn->shape.dtype;
    int32_t side;
    RETURN_IF_FAILED(window_draw(operation, SIDE, random, &side, error));
    unsharp_parameters own = {.threshold = -1};
    profile_opencv(&own.image_blur, operation_uniform(operation, SIGMA, random), side / 2, dtype);
    own.share = (float)operation_uniform(operation, SHARE, random);
    if (operation_integer(operation, MASKED)) {
        own.mask_blur = own.image_blur;
        own.threshold = (float)(operation->arguments[THRESHOLD] * dtype_white(dtype));
    } else {
        profile_opencv(&own.mask_blur, 0, 0, dtype);
    }
    const int32_t radius = own.image_blur.radius + own.mask_blur.radius;
    own.around = (reach){radius, radius, PAD_REFLECT};
    return plan_append_with(drawn, &unsharp_step, drawn->shape, &own, sizeof own, error);
}

/* The least and the most side, sigma and share; the threshold, with white at 1; and whether there
 * is a mask at all. */
const operation_type unsharp_mask_operation = {"unsharp_mask", "sswwuuub", draw};
