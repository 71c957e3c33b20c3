#include "transform/weights.h"

#include <math.h>

static double sinc(double x) {
    return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI);
}

ALWAYS_INLINE double filter_at(interpolation filter, double offset) {
    const double x = fabs(offset);
    switch (filter) {
    case INTERPOLATION_BILINEAR:
        return (1 - x + fabs(1 - x)) / 2; /* exactly max(1 - x, 0), without a branch */
    case INTERPOLATION_BICUBIC:           /* Keys' cubic with a = -0.5 */
        if (x < 1) {
            return (1.5 * x - 2.5) * x * x + 1;
        }
        return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
    case INTERPOLATION_LANCZOS:
        return offset >= -3 && offset < 3 ? sinc(offset) * sinc(offset / 3) : 0;
    case INTERPOLATION_HAMMING:
        if (x == 0) {
            return 1;
        }
        return x < 1 ? sinc(x) * (0.54F + 0.46F * cos(x * M_PI)) : 0;
    default:
        return offset > -0.5 && offset <= 0.5 ? 1 : 0;
    }
}

typedef struct geometry {
    double origin;  /* where the first output begins */
    double scale;   /* inputs an output */
    double support; /* how far the filter reaches, in inputs */
    double shrink;  /* from inputs to the filter's own units */
} geometry;

static geometry geometry_of(resize_axis axis) {
    static const double supports[INTERPOLATION_COUNT] = {
        [INTERPOLATION_BILINEAR] = 1, [INTERPOLATION_BICUBIC] = 2, [INTERPOLATION_LANCZOS] = 3,
        [INTERPOLATION_BOX] = 0.5,    [INTERPOLATION_HAMMING] = 1,
    };
    const double scale = axis.covered.length / axis.outputs;
    const double stretch = MAX(scale, 1);
    return (geometry){axis.covered.start, scale, supports[axis.filter] * stretch, 1 / stretch};
}

static bool picks_one_input(resize_axis axis) {
    return axis.filter == INTERPOLATION_NEAREST || axis.inputs == axis.outputs;
}

/* Pillow adds the scale up instead of multiplying, which decides the ties. */
static double nearest_place(geometry shape, int32_t output) {
    double place = shape.scale / 2;
    for (int32_t index = 0; index < output; index++) {
        place += shape.scale;
    }
    return place;
}

static double center_of(geometry shape, int32_t output) {
    return shape.origin + (output + 0.5) * shape.scale;
}

static int32_t window_start(geometry shape, int32_t output) {
    const int32_t start = (int32_t)(center_of(shape, output) - shape.support + 0.5);
    return MAX(start, 0);
}

static int32_t window_end(geometry shape, int32_t output, int32_t inputs) {
    const int32_t end = (int32_t)(center_of(shape, output) + shape.support + 0.5);
    return MIN(end, inputs);
}

void weights_span(resize_axis axis, int32_t *first, int32_t *length) {
    const geometry shape = geometry_of(axis);
    const int32_t last = axis.start + axis.count - 1;
    if (picks_one_input(axis)) {
        const int32_t lowest = (int32_t)nearest_place(shape, axis.start);
        const int32_t highest = (int32_t)nearest_place(shape, last);
        *first = MIN(lowest, axis.inputs - 1);
        *length = MIN(highest, axis.inputs - 1) - *first + 1;
    } else {
        *first = window_start(shape, axis.start);
        *length = window_end(shape, last, axis.inputs) - *first;
    }
}

/* Returns the longest window. */
static int32_t find_windows(resize_axis axis, geometry shape, int32_t *first, int32_t *length) {
    if (picks_one_input(axis)) {
        double place = nearest_place(shape, axis.start);
        for (int32_t index = 0; index < axis.count; index++) {
            first[index] = MIN((int32_t)place, axis.inputs - 1);
            length[index] = 1;
            place += shape.scale;
        }
        return 1;
    }
    int32_t longest = 1;
    for (int32_t index = 0; index < axis.count; index++) {
        first[index] = window_start(shape, axis.start + index);
        length[index] = window_end(shape, axis.start + index, axis.inputs) - first[index];
        longest = MAX(longest, length[index]);
    }
    return longest;
}

ALWAYS_INLINE void weigh(resize_axis axis, geometry shape, const filter_axis *made, double *exact,
                         interpolation filter, int32_t taps) {
    for (int32_t index = 0; index < axis.count; index++, exact += taps) {
        const double center = center_of(shape, axis.start + index);
        double total = 0;
        for (int32_t tap = 0; tap < taps; tap++) {
            const double offset = (made->first[index] + tap - center + 0.5) * shape.shrink;
            exact[tap] = filter_at(filter, offset) * (tap < made->length[index]);
            total += exact[tap];
        }
        total = total == 0 ? 1 : total;
        for (int32_t tap = 0; tap < taps; tap++) {
            exact[tap] /= total;
        }
    }
}

stoker_status weights_make(resize_axis axis, arena *memory, filter_axis *made,
                           stoker_error *error) {
    const geometry shape = geometry_of(axis);
    const size_t count = (size_t)axis.count;
    int32_t *const first = arena_allocate(memory, count, 2 * sizeof *first);
    if (!first) {
        return FAIL_NO_MEMORY(error);
    }
    const int32_t longest = find_windows(axis, shape, first, first + count);
    *made = (filter_axis){.count = axis.count,
                          .taps = ROUND_UP(longest, FILTER_TAP_GROUP),
                          .first = first,
                          .length = first + count};
    const size_t total = count * (size_t)made->taps;
    double *const exact = arena_allocate(memory, total, sizeof *exact);
    int32_t *const weights = arena_allocate(memory, total, sizeof *weights);
    made->prepared = arena_allocate(memory, filter_prepared_bytes(made), 1);
    if (!exact || !weights || !made->prepared) {
        return FAIL_NO_MEMORY(error);
    }

    if (picks_one_input(axis)) {
        for (size_t tap = 0; tap < total; tap++) {
            exact[tap] = tap % FILTER_TAP_GROUP == 0;
        }
    } else if (axis.filter == INTERPOLATION_BILINEAR && made->taps == FILTER_TAP_GROUP) {
        weigh(axis, shape, made, exact, INTERPOLATION_BILINEAR, FILTER_TAP_GROUP);
    } else if (axis.filter == INTERPOLATION_BILINEAR) {
        weigh(axis, shape, made, exact, INTERPOLATION_BILINEAR, made->taps);
    } else {
        weigh(axis, shape, made, exact, axis.filter, made->taps);
    }
    for (size_t tap = 0; tap < total; tap++) {
        weights[tap] = (int32_t)(exact[tap] * (1 << FILTER_BITS) + copysign(0.5, exact[tap]));
    }
    const int32_t origin = first[0];
    for (size_t index = 0; index < count; index++) {
        first[index] -= origin;
    }
    made->exact = exact;
    made->weights = weights;
    kernels_get()->filter_prepare(made);
    return STOKER_OK;
}
