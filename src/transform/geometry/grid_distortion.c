/* Albumentations' GridDistortion: each band of columns or of rows is stretched by its own factor.
 * Coordinates here have the first pixel's centre at 0. */
#include "transform/geometry/warp.h"

#include <math.h>

enum { MOST_STEPS = 256 };

/* Band n's first pixel shows the source at cuts[n], and its last at cuts[n + 1]. */
typedef struct bands {
    int32_t side;
    int32_t length; /* of all but the last, which takes what is left */
    int32_t count;
    double *cuts;
} bands;

typedef struct grid {
    border edge;
    bands along[2];
} grid;

static int32_t length_of(const bands *self, int32_t band) {
    return band + 1 < self->count ? self->length : self->side - band * self->length;
}

static double source_of(const bands *self, int32_t pixel) {
    const int32_t band = MIN(pixel / self->length, self->count - 1);
    const double share = (double)(pixel - band * self->length) / MAX(length_of(self, band) - 1, 1);
    return self->cuts[band] + (self->cuts[band + 1] - self->cuts[band]) * share;
}

static double place_of(const bands *self, double source) {
    if (source <= 0) {
        return source;
    }
    for (int32_t band = 0; band < self->count; band++) {
        if (source <= self->cuts[band + 1]) {
            const double share =
                (source - self->cuts[band]) / (self->cuts[band + 1] - self->cuts[band]);
            const int32_t length = length_of(self, band);
            return band * self->length + share * (length > 1 ? length - 1 : 1);
        }
    }
    return self->side - 1 + source - self->cuts[self->count];
}

static rectangle map_back(const step *self) {
    const bands *const along = ((const grid *)self->parameters)->along;
    const rectangle part = self->needed;
    return warp_reach(self, (box){source_of(&along[0], part.left) + 0.5,
                                  source_of(&along[1], part.top) + 0.5,
                                  source_of(&along[0], part.left + part.width - 1) + 0.5,
                                  source_of(&along[1], part.top + part.height - 1) + 0.5});
}

static void fill_terms(const bands *self, int32_t first, int32_t count, int32_t *terms) {
    for (int32_t index = 0; index < count; index++) {
        terms[index] =
            table_term(fmin(source_of(self, first + index) + 0.5, WARP_FARTHEST) * WARP_ONE);
    }
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const bands *const along = ((const grid *)self->parameters)->along;
    tables terms;
    RETURN_IF_FAILED(tables_start(&terms, self, &space->scratch, error));
    fill_terms(&along[0], self->needed.left, self->needed.width, terms.of_column[0]);
    fill_terms(&along[1], self->needed.top, self->needed.height, terms.of_row[1]);
    return warp_apply(&terms.base, given, image, space, error);
}

static stoker_status map_points(const step *self, point *points, size_t count, workspace *space,
                                stoker_error *error) {
    (void)space;
    (void)error;
    const bands *const along = ((const grid *)self->parameters)->along;
    for (point *each = points; each < points + count; each++) {
        *each = (point){place_of(&along[0], each->x - 0.5) + 0.5,
                        place_of(&along[1], each->y - 0.5) + 0.5};
    }
    return STOKER_OK;
}

static const step_type grid_step = {.map_back = map_back, .apply = apply, .map_points = map_points};

enum { STEPS, STRETCH, NORMALISED = STRETCH + 2, STYLE };

static bool draw_bands(const stoker_operation *operation, random_stream *random, int32_t side,
                       arena *memory, bands *self) {
    const int32_t steps = MIN(operation_integer(operation, STEPS), side);
    const bool normalised = operation_integer(operation, NORMALISED);
    *self = (bands){side, side / steps, steps + (side % steps > 0),
                    arena_allocate(memory, (size_t)steps + 2, sizeof(double))};
    if (!self->cuts) {
        return false;
    }
    self->cuts[0] = 0;
    for (int32_t band = 0; band < self->count; band++) {
        const int32_t length = length_of(self, band);
        const double stretch = 1 + operation_uniform(operation, STRETCH, random);
        self->cuts[band + 1] =
            self->cuts[band] +
            CLAMP(stretch, 0x1p-20, 2) * (normalised ? length : MAX(length, self->length));
    }
    for (int32_t cut = 1; normalised && cut <= self->count; cut++) {
        self->cuts[cut] *= side / self->cuts[self->count];
    }
    return true;
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    if (operation_integer(operation, STEPS) > MOST_STEPS) {
        return FAIL(error, STOKER_INVALID, "a distorted grid has at most %d steps", MOST_STEPS);
    }
    arena *const memory = &drawn->space->scratch;
    grid parameters = {0};
    if (!draw_bands(operation, random, drawn->shape.width, memory, &parameters.along[0]) ||
        !draw_bands(operation, random, drawn->shape.height, memory, &parameters.along[1])) {
        return FAIL_NO_MEMORY(error);
    }
    return plan_warp(drawn, &grid_step, shape_size(drawn->shape), operation_style(operation, STYLE),
                     &parameters, sizeof parameters, error);
}

/* Arguments: the steps a side, the range of the stretch, whether the bands are scaled to fit, the
 * filter, the border and the fill. */
const operation_type grid_distortion_operation = {"grid_distortion", "snnbizn+", draw};
