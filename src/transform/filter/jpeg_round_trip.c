/* The pixels that libjpeg decodes from its own encoding of an image, at 4:2:0. Entropy coding loses
 * nothing, and is left out. */
#include "transform/filter/lines.h"

enum { SIDE = 8, COLOUR_MCU = 2 * SIDE, HIGHEST_QUALITY = 100 };

/* Tables K.1 and K.2 of the standard, for luma and chroma: the steps at a quality of 50. */
/* clang-format off */
static const uint8_t standard_steps[2][BLOCK_SLOTS] = {
    {16, 11, 10, 16,  24,  40,  51,  61,    12, 12, 14, 19,  26,  58,  60,  55,
     14, 13, 16, 24,  40,  57,  69,  56,    14, 17, 22, 29,  51,  87,  80,  62,
     18, 22, 37, 56,  68, 109, 103,  77,    24, 35, 55, 64,  81, 104, 113,  92,
     49, 64, 78, 87, 103, 121, 120, 101,    72, 92, 95, 98, 112, 100, 103,  99},
    {17, 18, 24, 47,  99,  99,  99,  99,    18, 21, 26, 66,  99,  99,  99,  99,
     24, 26, 56, 99,  99,  99,  99,  99,    47, 66, 99, 99,  99,  99,  99,  99,
     99, 99, 99, 99,  99,  99,  99,  99,    99, 99, 99, 99,  99,  99,  99,  99,
     99, 99, 99, 99,  99,  99,  99,  99,    99, 99, 99, 99,  99,  99,  99,  99},
};
/* clang-format on */

typedef struct quantization {
    divisors forward;
    quantizers back;
} quantization;

/* For a divisor d over 2^b and up to 2^(b + 1), the reciprocal is 2^(15 + b) / d, rounded up. Its
 * error then does not show in the quotient of anything under 2^14. */
static void quantization_init(quantization *self, const uint8_t *standard, int32_t quality) {
    const int32_t percent = quality < 50 ? 5000 / quality : 200 - 2 * quality;
    for (size_t place = 0; place < BLOCK_SLOTS; place++) {
        const int32_t size = CLAMP((standard[place] * percent + 50) / 100, 1, UINT8_MAX);
        const int32_t divisor = SIDE * size;
        const int32_t bits = 31 - __builtin_clz((uint32_t)divisor - 1);
        self->forward.halves[place] = (int16_t)(divisor / 2);
        self->forward.reciprocals[place] = (int16_t)DIVIDE_UP(1 << (FRACTION_BITS + bits), divisor);
        self->forward.scales[place] = (int16_t)(1 << (FRACTION_BITS - bits));
        self->back.zigzag[zigzag_slots[place / SIDE][place % SIDE]] = (int16_t)size;
    }
    kernels_get()->arrange_quantizers(&self->back);
}

/* Whole MCUs, and for colour those of the neighbours whose chroma is blended in. */
static rectangle map_back(const step *self) {
    const bool colour = self->from.channels == 3;
    const int32_t mcu = colour ? COLOUR_MCU : SIDE;
    const rectangle near = step_neighbourhood(self, colour, colour);
    const int32_t left = near.left / mcu * mcu;
    const int32_t top = near.top / mcu * mcu;
    const rectangle mcus = {left, top, ROUND_UP(near.left + near.width - left, mcu),
                            ROUND_UP(near.top + near.height - top, mcu)};
    return rectangle_overlap(mcus, step_whole(self));
}

typedef struct round_trip {
    quantization steps[2]; /* for luma and for chroma */
    const kernels *table;
    stoker_image from;
    stoker_image planes[3];   /* their shapes leave out the padding of the last blocks */
    stoker_image full_chroma; /* two rows of blue, and two of red */
    uint8_t *split;           /* the channels of the rows of an MCU */
    int16_t *blocks;
} round_trip;

/* With room for whole MCUs, and for the kernels' rounding on either side of a row. */
static bool allocate_plane(stoker_image *plane, int32_t width, int32_t height, arena *memory) {
    const size_t stride = ROUND_UP((size_t)width + COLOUR_MCU, ROW_ROUNDING) + ROW_ROUNDING;
    uint8_t *const start = arena_allocate(memory, ROUND_UP((size_t)height, SIDE) + 1, stride);
    if (start) {
        *plane = (stoker_image){
            start + ROW_ROUNDING, (ptrdiff_t)stride, {height, width, 1, STOKER_UINT8}};
    }
    return start != NULL;
}

static bool allocate(round_trip *self, arena *memory) {
    const stoker_shape shape = self->from.shape;
    self->blocks =
        line_allocate(memory, SIDE * ROUND_UP((size_t)shape.width, ROW_ROUNDING), LINE_WORDS);
    self->split = line_allocate(memory, COLOUR_MCU * shape_row_bytes(shape), LINE_BYTES);
    bool done = self->blocks && self->split &&
                allocate_plane(&self->planes[0], shape.width, shape.height, memory) &&
                allocate_plane(&self->full_chroma, shape.width, 4, memory);
    for (int32_t component = 1; component < shape.channels; component++) {
        done = done && allocate_plane(&self->planes[component], DIVIDE_UP(shape.width, 2),
                                      DIVIDE_UP(shape.height, 2), memory);
    }
    return done;
}

static void pad_right(uint8_t *row, int32_t width) {
    if (width % COLOUR_MCU) {
        memset(row + width, row[width - 1], COLOUR_MCU);
    }
}

/* Makes two rows of luma, and one of each chroma. */
static void convert_rows(const round_trip *self, int32_t top) {
    const stencil_kernels *const table = &self->table->stencil;
    const int32_t width = self->from.shape.width;
    const int32_t above = top % COLOUR_MCU;
    const int32_t rows = MIN(COLOUR_MCU, self->from.shape.height - (top - above));
    const size_t plane = (size_t)rows * (size_t)width;
    if (above == 0) {
        const stoker_image strip = image_rows(&self->from, top, rows);
        self->table->split_planes(&strip, self->split);
    }
    for (int32_t half = 0; half < 2; half++) {
        const uint8_t *const red =
            self->split + (size_t)MIN(above + half, rows - 1) * (size_t)width;
        const uint8_t *const rgb[3] = {red, red + plane, red + 2 * plane};
        uint8_t *const ycbcr[3] = {image_row(&self->planes[0], top + half),
                                   image_row(&self->full_chroma, half),
                                   image_row(&self->full_chroma, 2 + half)};
        table->rgb_to_ycbcr(rgb, (size_t)width, ycbcr);
        for (int32_t component = 0; component < 3; component++) {
            pad_right(ycbcr[component], width);
        }
    }
    for (int32_t chroma = 0; chroma < 2; chroma++) {
        table->downsample(image_row(&self->full_chroma, 2 * chroma),
                          image_row(&self->full_chroma, 2 * chroma + 1),
                          (size_t)ROUND_UP(width, COLOUR_MCU) / 2,
                          image_row(&self->planes[1 + chroma], top / 2));
    }
}

static stoker_status fill_planes(const round_trip *self, workspace *space, stoker_error *error) {
    const stoker_shape shape = self->from.shape;
    for (int32_t row = 0; row < shape.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        if (shape.channels == 1) {
            uint8_t *const luma = image_row(&self->planes[0], row);
            pad_right(memcpy(luma, image_row(&self->from, row), (size_t)shape.width), shape.width);
        } else if (row % 2 == 0) {
            convert_rows(self, row);
        }
    }
    return STOKER_OK;
}

static stoker_status quantize_plane(const round_trip *self, int32_t component, workspace *space,
                                    stoker_error *error) {
    const stoker_image *const plane = &self->planes[component];
    const quantization *const steps = &self->steps[component > 0];
    const int32_t width = ROUND_UP(plane->shape.width, SIDE);
    for (int32_t row = plane->shape.height; row % SIDE; row++) {
        memcpy(image_row(plane, row), image_row(plane, row - 1), (size_t)width);
    }
    for (int32_t top = 0; top < plane->shape.height; top += SIDE) {
        RETURN_IF_FAILED(workspace_check(space, error));
        const block_place place = {&steps->back, image_row(plane, top), plane->stride, SIDE};
        self->table->stencil.fdct(place.corner, plane->stride, (size_t)width, &steps->forward,
                                  self->blocks);
        self->table->idct(self->blocks, width / SIDE, &place, 1);
    }
    return STOKER_OK;
}

/* A row of chroma at full size, from column `left` on. */
static const uint8_t *chroma_row(const round_trip *self, int32_t component, bool blended,
                                 rectangle part, int32_t y) {
    const stoker_image *const plane = &self->planes[component];
    uint8_t *const full = image_row(&self->full_chroma, component);
    const uint8_t *const near = image_row(plane, y / 2);
    if (!blended) {
        for (int32_t x = 0; x < part.width; x++) {
            full[x] = near[(part.left + x) / 2];
        }
        return full;
    }
    const int32_t far = CLAMP(y / 2 + (y % 2 ? 1 : -1), 0, plane->shape.height - 1);
    self->table->upsample(near + part.left / 2, image_row(plane, far) + part.left / 2,
                          (size_t)(part.left % 2 + part.width + 1) / 2, (uint16_t *)full);
    return full + part.left % 2;
}

static void repeat_sides(const stoker_image *plane) {
    for (int32_t row = 0; row < plane->shape.height; row++) {
        uint8_t *const samples = image_row(plane, row);
        samples[-1] = samples[0];
        samples[plane->shape.width] = samples[plane->shape.width - 1];
    }
}

static stoker_status to_rgb(const round_trip *self, bool blended, rectangle part,
                            stoker_image *image, workspace *space, stoker_error *error) {
    const stoker_shape shape = shape_resized(self->from.shape, part.width, part.height);
    const size_t bytes = shape_bytes(shape) + 2 * (size_t)ROW_ROUNDING;
    *image = image_dense(line_allocate(&space->scratch, bytes, LINE_BYTES), shape);
    if (!image->pixels) {
        return FAIL_NO_MEMORY(error);
    }
    repeat_sides(&self->planes[1]);
    repeat_sides(&self->planes[2]);
    for (int32_t y = part.top; y < part.top + part.height; y++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        self->table->ycbcr_to_rgb(image_row(&self->planes[0], y) + part.left,
                                  chroma_row(self, 1, blended, part, y),
                                  chroma_row(self, 2, blended, part, y), (size_t)part.width,
                                  image_row(image, y - part.top));
    }
    return STOKER_OK;
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    round_trip trip = {.table = kernels_get(), .from = *image};
    for (size_t kind = 0; kind < COUNT_OF(trip.steps); kind++) {
        quantization_init(&trip.steps[kind], standard_steps[kind],
                          *(const int32_t *)self->parameters);
    }
    if (!allocate(&trip, &space->scratch)) {
        return FAIL_NO_MEMORY(error);
    }
    RETURN_IF_FAILED(fill_planes(&trip, space, error));
    for (int32_t component = 0; component < self->from.channels; component++) {
        RETURN_IF_FAILED(quantize_plane(&trip, component, space, error));
    }
    const rectangle part = rectangle_within(self->needed, given);
    if (self->from.channels == 1) {
        *image = image_view(&trip.planes[0], part);
        return STOKER_OK;
    }
    /* libjpeg only repeats chroma that is one or two samples wide. */
    return to_rgb(&trip, self->from.width > 4, part, image, space, error);
}

static const step_type jpeg_step = {.map_back = map_back, .apply = apply, .tiled = true};

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const int32_t least = operation_integer(operation, 0);
    const int32_t most = operation_integer(operation, 1);
    const stoker_shape shape = drawn->shape;
    if (least > most || most > HIGHEST_QUALITY) {
        return FAIL(error, STOKER_INVALID, "JPEG's quality cannot be from %d to %d", least, most);
    }
    if (shape.dtype != STOKER_UINT8) {
        return FAIL(error, STOKER_INVALID, "JPEG needs a uint8 image; put it before ToTensor");
    }
    if (shape.channels != 1 && shape.channels != 3) {
        return FAIL(error, STOKER_INVALID, "JPEG needs 1 or 3 channels, not %d", shape.channels);
    }
    const int32_t quality = random_between(random, least, most);
    return plan_append_with(drawn, &jpeg_step, shape, &quality, sizeof quality, error);
}

/* The least and the most quality. */
const operation_type jpeg_round_trip_operation = {"jpeg_round_trip", "ss", draw};
