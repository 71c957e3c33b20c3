/* A Gaussian as Pillow approximates it: three extended boxes along each axis (Gwosdek et al. 2011),
 * each rounded to uint8, with the edge repeated. */
#include "transform/filter/pillow_blur.h"

#include "base/numbers.h"

#include <math.h>

enum { PASSES = 3, WEIGHT_BITS = 24, MOST_SIGMA = 8, MOST_TAPS = 2 * MOST_SIGMA + 3 };

/* Pixels nearer than `reach` have the inner weight, and the two at that distance the outer. */
typedef struct extended_box {
    int32_t reach;
    uint32_t inner;
    uint32_t outer;
} extended_box;

/* In float32, since the last bit of a weight can decide a level. */
static extended_box box_for(float sigma) {
    const float variance = sigma * sigma / PASSES;
    const float whole = floorf(((float)sqrt(12.0 * variance + 1) - 1) / 2);
    const float fraction = (2 * whole + 1) * (whole * (whole + 1) - 3 * variance) /
                           (6 * (variance - (whole + 1) * (whole + 1)));
    const float radius = whole + fraction;
    const uint32_t inner = (uint32_t)((1 << WEIGHT_BITS) / (2 * radius + 1));
    const uint32_t inner_taps = 2 * (uint32_t)radius + 1;
    return (extended_box){(int32_t)radius + 1, inner,
                          ((1U << WEIGHT_BITS) - inner_taps * inner) / 2};
}

typedef struct blur_work {
    extended_box window;
    size_t count; /* of the levels in a row */
    uint16_t *sums;
    uint8_t *line; /* a row with `reach` pixels more at each end */
} blur_work;

/* The weights sum to at most 2^24, so 255 times that and a half fits 32 bits. */
static void weigh(const blur_work *work, const uint8_t *const *taps, uint8_t *restrict to) {
    const extended_box window = work->window;
    const size_t count = work->count;
    const size_t last = 2 * (size_t)window.reach;
    uint16_t *restrict const sums = work->sums;
    memset(sums, 0, count * sizeof *sums);
    for (size_t tap = 1; tap < last; tap++) {
        for (size_t item = 0; item < count; item++) {
            sums[item] = (uint16_t)(sums[item] + taps[tap][item]);
        }
    }
    for (size_t item = 0; item < count; item++) {
        const uint32_t ends = (uint32_t)taps[0][item] + taps[last][item];
        const uint32_t total = sums[item] * window.inner + ends * window.outer;
        to[item] = (uint8_t)((total + (1U << (WEIGHT_BITS - 1))) >> WEIGHT_BITS);
    }
}

static void blur_across(const blur_work *work, const stoker_image *from, int32_t row, uint8_t *to) {
    const size_t channels = (size_t)from->shape.channels;
    const size_t reach = (size_t)work->window.reach;
    const uint8_t *const source = image_row(from, row);
    uint8_t *const middle = memcpy(work->line + reach * channels, source, work->count);
    for (size_t pixel = 0; pixel < reach; pixel++) {
        memcpy(work->line + pixel * channels, source, channels);
        memcpy(middle + work->count + pixel * channels, source + work->count - channels, channels);
    }
    const uint8_t *taps[MOST_TAPS];
    for (size_t tap = 0; tap <= 2 * reach; tap++) {
        taps[tap] = work->line + tap * channels;
    }
    weigh(work, taps, to);
}

static void blur_down(const blur_work *work, const stoker_image *from, int32_t row, uint8_t *to) {
    const int32_t reach = work->window.reach;
    const uint8_t *taps[MOST_TAPS];
    for (int32_t tap = 0; tap <= 2 * reach; tap++) {
        taps[tap] = image_row(from, CLAMP(row + tap - reach, 0, from->shape.height - 1));
    }
    weigh(work, taps, to);
}

static rectangle map_back(const step *self) {
    const int32_t reach = PASSES * ((const extended_box *)self->parameters)->reach;
    return step_neighbourhood(self, reach, reach);
}

/* An edge of the given part that is not the image's spoils only pixels that are not needed. */
static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    arena *const memory = &space->scratch;
    const stoker_shape shape = image->shape;
    blur_work work = {.window = *(const extended_box *)self->parameters,
                      .count = shape_row_bytes(shape)};
    work.sums = arena_allocate(memory, work.count, sizeof *work.sums);
    work.line = arena_allocate(memory, (size_t)shape.width + MOST_TAPS, (size_t)shape.channels);
    if (!work.sums || !work.line) {
        return FAIL_NO_MEMORY(error);
    }
    stoker_image results[2];
    RETURN_IF_FAILED(image_allocate(memory, shape, &results[0], error));
    RETURN_IF_FAILED(image_allocate(memory, shape, &results[1], error));
    for (int pass = 0; pass < 2 * PASSES; pass++) {
        const stoker_image *const to = &results[pass % 2];
        for (int32_t row = 0; row < shape.height; row++) {
            RETURN_IF_FAILED(workspace_check(space, error));
            (pass < PASSES ? blur_across : blur_down)(&work, image, row, image_row(to, row));
        }
        *image = *to;
    }
    *image = image_view(image, rectangle_within(self->needed, given));
    return STOKER_OK;
}

static const step_type blur_step = {.map_back = map_back, .apply = apply};

stoker_status plan_pillow_blur(plan *drawn, double sigma, stoker_error *error) {
    if (drawn->shape.dtype != STOKER_UINT8 || !(sigma >= 0 && sigma <= MOST_SIGMA)) {
        return FAIL(error, STOKER_INVALID, "Pillow's blur takes uint8, and a sigma from 0 to %d",
                    MOST_SIGMA);
    }
    const extended_box window = box_for((float)sigma);
    return plan_append_with(drawn, &blur_step, drawn->shape, &window, sizeof window, error);
}
