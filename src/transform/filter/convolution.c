#include "transform/filter/convolution.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* The sizes of all weights add up to no more, which leaves each 5 bits after the point. */
    MOST_GAIN = 1000,
    /* With room for the correction of a 3x3 square's middle weight. */
    LARGEST_WEIGHT = INT16_MAX - 8,
    /* Beyond this a blend of uint8 saturates wherever it changes anything. */
    MOST_FACTOR = 256,
};

typedef struct tap_place {
    int32_t across; /* from the pixel */
    int32_t down;
} tap_place;

typedef struct convolution_parameters {
    reach around;
    weight_groups weights;
    const tap_place *places; /* group after group */
    size_t tap_count;
    bool clamped;
    blending blend;
    float factor;
} convolution_parameters;

/* ---- Making the pixels ---- */

static void convolve_floats(const void *const *taps, const weight_groups *weights, size_t count,
                            float *restrict sums) {
    memset(sums, 0, count * sizeof *sums);
    for (int32_t group = 0; group < weights->count; group++) {
        const float weight = weights->groups[group].weight;
        for (int32_t tap = 0; tap < weights->groups[group].count; tap++) {
            const float *const line = *taps++;
            for (size_t item = 0; item < count; item++) {
                sums[item] += weight * line[item];
            }
        }
    }
}

static void blend_floats(const convolution_parameters *own, const float *input, float white,
                         size_t count, float *filtered) {
    const float share = own->blend == BLEND_TO_FILTERED ? own->factor : 1 - own->factor;
    for (size_t item = 0; item < count; item++) {
        const float level =
            own->blend == BLEND_TO_FILTERED ? CLAMP(filtered[item], 0, white) : filtered[item];
        filtered[item] = input[item] + share * (level - input[item]);
    }
}

typedef struct convolution_work {
    line_reader reader;
    line_ring lines;
    const void **taps;
    float *sums; /* unless the image is uint8 */
} convolution_work;

static const void *tap_line(const convolution_work *work, reach around, tap_place place) {
    return line_from(line_ring_window(&work->lines)[around.down + place.down],
                     (size_t)(around.across + place.across) * work->reader.channels,
                     work->reader.form);
}

static void make_row(const convolution_parameters *own, const convolution_work *work,
                     const stoker_image *image, int32_t row) {
    for (size_t tap = 0; tap < own->tap_count; tap++) {
        work->taps[tap] = tap_line(work, own->around, own->places[tap]);
    }
    const void *const input = tap_line(work, own->around, (tap_place){0, 0});
    const size_t count = row_items(image);
    if (work->sums) {
        convolve_floats(work->taps, &own->weights, count, work->sums);
        if (own->blend) {
            blend_floats(own, input, (float)dtype_white(image->shape.dtype), count, work->sums);
        }
        line_store(work->sums, own->clamped, image, row);
        return;
    }
    uint8_t *const to = image_row(image, row);
    work->reader.kernels->convolve(work->taps, &own->weights, count, to);
    if (own->blend) {
        work->reader.kernels->blend(input, CLAMP(own->factor, -MOST_FACTOR, MOST_FACTOR),
                                    own->blend == BLEND_FROM_FILTERED, count, to);
    }
}

static void keep_outermost(const step *self, const line_reader *reader, const stoker_image *image) {
    const int32_t width = self->to.width;
    const int32_t height = self->to.height;
    const rectangle sides[] = {
        {0, 0, width, 1}, {0, height - 1, width, 1}, {0, 0, 1, height}, {width - 1, 0, 1, height}};
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        const rectangle kept = rectangle_overlap(sides[side], self->needed);
        if (kept.width > 0 && kept.height > 0) {
            const stoker_image from =
                image_view(&reader->image, rectangle_within(kept, reader->given));
            const stoker_image to = image_view(image, rectangle_within(kept, self->needed));
            image_copy(&from, &to);
        }
    }
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const convolution_parameters *const own = self->parameters;
    arena *const memory = &space->scratch;
    const line_form form = self->to.dtype == STOKER_UINT8 ? LINE_WORDS : LINE_FLOATS;
    convolution_work work = {.taps = arena_allocate(memory, own->tap_count + 1, sizeof(void *))};
    RETURN_IF_FAILED(filter_begin(self, given, form, image, &work.reader, space, error));
    work.sums = form == LINE_FLOATS ? line_allocate(memory, row_items(image), form) : NULL;
    if (!work.taps || (form == LINE_FLOATS && !work.sums) ||
        !line_ring_init(&work.lines, 2 * own->around.down + 1, work.reader.items, form, memory)) {
        return FAIL_NO_MEMORY(error);
    }
    for (int32_t row = -2 * own->around.down; row < image->shape.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        line_read(&work.reader, line_ring_advance(&work.lines));
        if (row >= 0) {
            make_row(own, &work, image, row);
        }
    }
    if (own->blend) {
        keep_outermost(self, &work.reader, image);
    }
    return STOKER_OK;
}

static const step_type convolution_step = {
    .map_back = filter_map_back, .apply = apply, .tiled = true};

/* ---- Planning ---- */

stoker_status convolution_start(convolution *self, int32_t side, const plan *drawn,
                                stoker_error *error) {
    const size_t area = (size_t)side * (size_t)side;
    *self = (convolution){.weights = arena_allocate(&drawn->space->scratch, area, sizeof(float)),
                          .side = side};
    if (!self->weights) {
        return FAIL_NO_MEMORY(error);
    }
    memset(self->weights, 0, area * sizeof(float));
    return STOKER_OK;
}

/* Scales the weights to whole numbers, as far as a sum of 31 bits allows. Returns the shift. */
static int32_t make_whole(float *weights, size_t area, double largest, double gain) {
    int32_t shift = 22;
    while (largest * (1 << shift) > LARGEST_WEIGHT || gain * (1 << shift) > 1.5 * (1 << 22)) {
        shift--;
    }
    double lost = 0;
    for (size_t place = 0; place < area; place++) {
        const float scaled = weights[place] * (float)(1 << shift);
        weights[place] = (float)lrintf(scaled);
        lost += scaled - weights[place];
    }
    /* Sharpening leaves few bits, and their errors would add up to a change of brightness. */
    if (area == 9 && largest > 1) {
        weights[area / 2] += (float)lrint(lost);
    }
    return shift;
}

/* Moves the weights that equal the one at `first` into a group. */
static weight_group gather(convolution given, int32_t first, tap_place *places, reach *around) {
    weight_group group = {0, given.weights[first]};
    const int32_t area = given.side * given.side;
    for (int32_t place = first; place < area && group.count < MOST_GROUP_TAPS; place++) {
        if (given.weights[place] == group.weight) {
            const tap_place found = {place % given.side - given.side / 2,
                                     place / given.side - given.side / 2};
            around->across = MAX(around->across, abs(found.across));
            around->down = MAX(around->down, abs(found.down));
            places[group.count++] = found;
            given.weights[place] = 0;
        }
    }
    return group;
}

stoker_status plan_convolution(plan *drawn, convolution given, stoker_error *error) {
    convolution_parameters own = {.around.mode = PAD_REFLECT,
                                  .clamped = given.blend != BLEND_NONE,
                                  .blend = given.blend,
                                  .factor = (float)CLAMP(given.factor, -0x1p64, 0x1p64)};
    const size_t area = (size_t)given.side * (size_t)given.side;
    double largest = 0;
    double gain = 0;
    size_t most_taps = 1; /* the middle one may be corrected */
    for (size_t place = 0; place < area; place++) {
        largest = MAX(largest, fabsf(given.weights[place]));
        gain += fabsf(given.weights[place]);
        most_taps += given.weights[place] != 0;
        own.clamped |= given.weights[place] < 0;
    }
    if (!(gain <= MOST_GAIN)) {
        return FAIL(error, STOKER_INVALID, "a filter's weights add up to over %d", MOST_GAIN);
    }
    if (drawn->shape.dtype == STOKER_UINT8) {
        own.weights.shift = make_whole(given.weights, area, largest, gain);
    }
    weight_group *const groups =
        arena_allocate(&drawn->space->scratch, most_taps + 1, sizeof *groups);
    tap_place *const places = arena_allocate(&drawn->space->scratch, most_taps, sizeof *places);
    if (!groups || !places) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t place = 0; place < area; place++) {
        if (given.weights[place] != 0) {
            const weight_group group =
                gather(given, (int32_t)place, places + own.tap_count, &own.around);
            groups[own.weights.count++] = group;
            own.tap_count += (size_t)group.count;
        }
    }
    if (own.weights.count % 2) {
        groups[own.weights.count++] = (weight_group){0, 0};
    }
    own.weights.groups = groups;
    own.places = places;
    return plan_append_with(drawn, &convolution_step, drawn->shape, &own, sizeof own, error);
}
