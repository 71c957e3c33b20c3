#include "transform/filter/separable.h"

#include <math.h>

/* Each pair of fine taps is rounded, by up to 1/128 of a level: half a level over two passes. */
enum { MOST_FINE_RADIUS = 31 };

/* Takes weights of any sum, by distance. */
static void profile_init(profile *self, const double *weights, int32_t radius, stoker_dtype dtype) {
    double total = weights[0];
    for (int32_t distance = 1; distance <= radius; distance++) {
        total += 2 * weights[distance];
    }
    /* For uint8, an eighth of a level at the very worst. */
    const double least_total = total * (1 - (dtype == STOKER_UINT8 ? 0x1p-11 : 0x1p-26));
    for (; radius > 0 && total - 2 * weights[radius] > least_total; radius--) {
        total -= 2 * weights[radius];
    }
    *self = (profile){.radius = radius};
    int32_t rest = 1 << (FRACTION_BITS - 1);
    for (int32_t distance = 1; distance <= radius; distance++) {
        self->weights[distance] = (float)(weights[distance] / total);
        self->fractions[distance] =
            (int16_t)lrint(weights[distance] / total * (1 << FRACTION_BITS));
        rest -= self->fractions[distance];
    }
    self->weights[0] = (float)(weights[0] / total / 2);
    self->fractions[0] = (int16_t)rest;
}

void profile_gaussian(profile *self, double sigma, int32_t radius, stoker_dtype dtype) {
    double weights[MOST_RADIUS + 1] = {1};
    for (int32_t distance = 1; distance <= radius; distance++) {
        weights[distance] = exp(-0.5 * (distance / sigma) * (distance / sigma));
    }
    profile_init(self, weights, radius, dtype);
}

void profile_opencv(profile *self, double sigma, int32_t radius, stoker_dtype dtype) {
    static const double tables[][5] = {{1}, {2, 1}, {6, 4, 1}, {18, 14, 7, 2}, {60, 51, 30, 13, 4}};
    if (sigma == 0 && radius < (int32_t)COUNT_OF(tables)) {
        profile_init(self, tables[radius], radius, dtype);
    } else {
        profile_gaussian(self, sigma == 0 ? 0.3 * (radius - 1) + 0.8 : sigma, radius, dtype);
    }
}

line_form separable_form(stoker_dtype dtype, int32_t radius) {
    return dtype == STOKER_UINT8 && radius <= MOST_FINE_RADIUS ? LINE_FINE : LINE_FLOATS;
}

static void fold(const separable *self, const void *const *lines, const profile *mix, void *to) {
    const stencil_kernels *const table = self->reader->kernels;
    if (self->reader->form == LINE_FINE) {
        table->fold(lines, mix->fractions, mix->radius, self->items, to);
    } else {
        table->fold_floats(lines, mix->weights, mix->radius, self->items, to);
    }
}

bool separable_init(separable *self, const profile *across, const profile *down,
                    const line_reader *reader, size_t items, arena *memory) {
    *self = (separable){.across = across, .down = down, .reader = reader, .items = items};
    return line_ring_init(&self->filtered_across, 2 * down->radius + 1, items, reader->form,
                          memory);
}

void separable_push(separable *self, const void *line) {
    const void *shifted[LARGEST_WINDOW];
    for (int32_t tap = 0; tap <= 2 * self->across->radius; tap++) {
        shifted[tap] = line_from(line, (size_t)tap * self->reader->channels, self->reader->form);
    }
    fold(self, shifted, self->across, line_ring_advance(&self->filtered_across));
}

void separable_pull(const separable *self, void *line) {
    fold(self, line_ring_window(&self->filtered_across), self->down, line);
}

typedef struct separable_parameters {
    reach around;
    profile across;
    profile down;
} separable_parameters;

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const separable_parameters *const own = self->parameters;
    const profile *const down = &own->down;
    const line_form form = separable_form(self->to.dtype, MAX(own->across.radius, down->radius));
    line_reader reader;
    RETURN_IF_FAILED(filter_begin(self, given, form, image, &reader, space, error));
    separable filter;
    void *const line = line_allocate(&space->scratch, reader.items, form);
    if (!line ||
        !separable_init(&filter, &own->across, down, &reader, row_items(image), &space->scratch)) {
        return FAIL_NO_MEMORY(error);
    }
    for (int32_t row = -2 * down->radius; row < image->shape.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        line_read(&reader, line);
        separable_push(&filter, line);
        if (row >= 0 && form == LINE_FINE) {
            reader.kernels->fold_to_levels(line_ring_window(&filter.filtered_across),
                                           down->fractions, down->radius, filter.items,
                                           image_row(image, row));
        } else if (row >= 0) {
            separable_pull(&filter, line);
            line_store(line, false, image, row);
        }
    }
    return STOKER_OK;
}

static const step_type separable_step = {
    .map_back = filter_map_back, .apply = apply, .tiled = true};

stoker_status plan_separable(plan *drawn, const profile *across, const profile *down,
                             stoker_error *error) {
    if (across->radius == 0 && down->radius == 0) {
        return STOKER_OK;
    }
    const separable_parameters own = {{across->radius, down->radius, PAD_REFLECT}, *across, *down};
    return plan_append_with(drawn, &separable_step, drawn->shape, &own, sizeof own, error);
}
