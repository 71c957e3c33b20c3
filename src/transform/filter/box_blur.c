/* The mean of a square. For uint8, the sums of its columns slide down the image. */
#include "transform/filter/separable.h"

#include <math.h>

/* Up to this side, the sum of a square fits one group of a convolution. */
enum { LARGEST_CONVOLVED = 11 };

typedef struct box_work {
    int32_t side;
    line_reader reader;
    int16_t *sums;
    uint32_t *totals;
    const void *taps[LARGEST_CONVOLVED];
    weight_group groups[2];
    weight_groups weights;
} box_work;

static void prepare_convolution(box_work *self) {
    const int32_t area = self->side * self->side;
    const int32_t shift = FRACTION_BITS + 31 - __builtin_clz((uint32_t)area);
    self->groups[0] = (weight_group){self->side, rintf((float)(1 << shift) / (float)area)};
    self->weights = (weight_groups){self->groups, 2, shift};
    for (size_t tap = 0; tap < (size_t)self->side; tap++) {
        self->taps[tap] = self->sums + tap * self->reader.channels;
    }
}

static void make_row(const box_work *self, const stoker_image *image, int32_t row) {
    const line_reader *const reader = &self->reader;
    line_fill_margins(reader, self->sums);
    if (self->side <= LARGEST_CONVOLVED) {
        reader->kernels->convolve(self->taps, &self->weights, row_items(image),
                                  image_row(image, row));
    } else {
        reader->kernels->box_means((const uint16_t *)self->sums, reader->channels, self->side,
                                   (size_t)image->shape.width, self->totals, image_row(image, row));
    }
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const int32_t radius = ((const reach *)self->parameters)->across;
    box_work work = {.side = 2 * radius + 1};
    const line_reader *const reader = &work.reader;
    RETURN_IF_FAILED(filter_begin(self, given, LINE_WORDS, image, &work.reader, space, error));
    const size_t count = row_items(&reader->image);
    uint8_t *const zeros = line_allocate(&space->scratch, count, LINE_BYTES);
    work.sums = line_allocate(&space->scratch, reader->items, LINE_WORDS);
    work.totals = line_allocate(&space->scratch, reader->items + reader->channels, LINE_FLOATS);
    if (!zeros || !work.sums || !work.totals) {
        return FAIL_NO_MEMORY(error);
    }
    memset(zeros, 0, count);
    memset(work.sums, 0, reader->items * sizeof *work.sums);
    if (work.side <= LARGEST_CONVOLVED) {
        prepare_convolution(&work);
    }
    for (int32_t row = -2 * radius; row < image->shape.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        const int32_t lowest = self->needed.top + row + radius;
        const uint8_t *const leaving = row > 0 ? line_source(reader, lowest - work.side) : zeros;
        reader->kernels->slide(line_source(reader, lowest), leaving, count,
                               work.sums + reader->first);
        if (row >= 0) {
            make_row(&work, image, row);
        }
    }
    return STOKER_OK;
}

static const step_type box_step = {.map_back = filter_map_back, .apply = apply, .tiled = true};

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    int32_t side;
    RETURN_IF_FAILED(window_draw(operation, 0, random, &side, error));
    if (drawn->shape.dtype == STOKER_UINT8) {
        const reach around = {side / 2, side / 2, PAD_REFLECT};
        return plan_append_with(drawn, &box_step, drawn->shape, &around, sizeof around, error);
    }
    profile flat;
    profile_gaussian(&flat, INFINITY, side / 2, drawn->shape.dtype);
    return plan_separable(drawn, &flat, &flat, error);
}

/* The least and the most side of the window. */
const operation_type box_blur_operation = {"box_blur", "ss", draw};
