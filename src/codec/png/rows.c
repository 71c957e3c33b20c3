#include "codec/png/rows.h"

#include "base/numbers.h"
#include "codec/png/expand.h"
#include "codec/png/filter.h"
#include "codec/strips.h"

enum { STRIP_ROWS = 16 };

/* A pass holds every so many pixels of every so many rows, from a given corner. */
typedef struct pass {
    int32_t left;
    int32_t top;
    int32_t across;
    int32_t down;
} pass;

static const pass only_pass = {0, 0, 1, 1};
static const pass adam7[] = {{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4},
                             {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}};

typedef struct reader {
    const png_file *file;
    png_inflater *inflater;
    workspace *space;
    png_expander expander;
    uint8_t *ring; /* unfiltered rows: STRIP_ROWS, or all if there are fewer */
    size_t ring_stride;
    const uint8_t *zeros; /* what lies above a pass's first row */

    /* Of the current pass. */
    const uint8_t *above;
    size_t stored_bytes;
    size_t needed_bytes; /* nothing is predicted from the right, so the rest is left filtered */
} reader;

static int32_t count_before(int32_t end, int32_t first, int32_t step) {
    return end > first ? (end - first - 1) / step + 1 : 0;
}

/* The pixels of a pass that lie in a region, in the pass's own coordinates. */
static rectangle pass_part(pass grid, rectangle region) {
    const int32_t left = count_before(region.left, grid.left, grid.across);
    const int32_t top = count_before(region.top, grid.top, grid.down);
    const int32_t right = count_before(region.left + region.width, grid.left, grid.across);
    const int32_t bottom = count_before(region.top + region.height, grid.top, grid.down);
    return (rectangle){left, top, right - left, bottom - top};
}

/* A pass without columns stores no rows, not even their filter bytes. */
static rectangle pass_extent(const png_file *file, pass grid) {
    const rectangle all = pass_part(grid, (rectangle){0, 0, file->width, file->height});
    return all.width > 0 ? all : (rectangle){0};
}

/* SIZE_MAX if that is more than any file holds. */
static size_t inflated_bytes(const png_file *file) {
    const pass *const grids = file->interlaced ? adam7 : &only_pass;
    __uint128_t total = 0;
    for (size_t index = 0; index < (file->interlaced ? COUNT_OF(adam7) : 1); index++) {
        const rectangle extent = pass_extent(file, grids[index]);
        total += (__uint128_t)extent.height * (1 + png_row_bytes(file, extent.width));
    }
    return (size_t)MIN(total, SIZE_MAX);
}

static void start_pass(reader *self, int32_t stored_pixels, int32_t needed_pixels) {
    self->above = self->zeros;
    self->stored_bytes = png_row_bytes(self->file, stored_pixels);
    self->needed_bytes = png_row_bytes(self->file, needed_pixels);
}

static stoker_status take_filtered(reader *self, const uint8_t **filtered, stoker_error *error) {
    RETURN_IF_FAILED(workspace_check(self->space, error));
    RETURN_IF_FAILED(png_inflater_read(self->inflater, 1 + self->stored_bytes, filtered, error));
    if (**filtered >= PNG_FILTER_COUNT) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "the PNG's pixel data is damaged: a row has the unknown filter %d", **filtered);
    }
    return STOKER_OK;
}

/* Unfilters the next row into a slot of the ring other than the last one used. It is `above`. */
static stoker_status read_row(reader *self, int32_t slot, stoker_error *error) {
    const uint8_t *filtered = NULL;
    RETURN_IF_FAILED(take_filtered(self, &filtered, error));
    uint8_t *const row = self->ring + (size_t)slot * self->ring_stride;
    png_unfilter(filtered[0], filtered + 1, self->above, row, self->needed_bytes,
                 png_row_bytes(self->file, 1));
    self->above = row;
    return STOKER_OK;
}

/* Reads the rows above a region. The last goes to slot 1, since the region starts in slot 0. */
static stoker_status read_leading_rows(reader *self, int32_t count, stoker_error *error) {
    for (; count > 0; count--) {
        RETURN_IF_FAILED(read_row(self, count % 2, error));
    }
    return STOKER_OK;
}

static stoker_status skip_rows(reader *self, int32_t count, stoker_error *error) {
    for (; count > 0; count--) {
        const uint8_t *filtered = NULL;
        RETURN_IF_FAILED(take_filtered(self, &filtered, error));
    }
    return STOKER_OK;
}

/* The strip views the ring, unless the pixels need expanding. */
static stoker_status make_strip(reader *self, rectangle region, stoker_image *strip,
                                stoker_error *error) {
    const stoker_shape shape =
        shape_resized(self->expander.shape, region.width, MIN(region.height, STRIP_ROWS));
    if (!png_expander_idle(&self->expander)) {
        return image_allocate(&self->space->scratch, shape, strip, error);
    }
    *strip = (stoker_image){self->ring + png_row_bytes(self->file, region.left),
                            (ptrdiff_t)self->ring_stride, shape};
    return STOKER_OK;
}

static stoker_status read_sequential(reader *self, rectangle region, row_sink *sink,
                                     stoker_error *error) {
    stoker_image strip;
    RETURN_IF_FAILED(make_strip(self, region, &strip, error));
    start_pass(self, self->file->width, region.left + region.width);
    RETURN_IF_FAILED(read_leading_rows(self, region.top, error));
    for (int32_t top = 0; top < region.height; top += strip.shape.height) {
        strip.shape.height = MIN(region.height - top, STRIP_ROWS);
        for (int32_t row = 0; row < strip.shape.height; row++) {
            RETURN_IF_FAILED(read_row(self, row, error));
            if (!png_expander_idle(&self->expander)) {
                png_expand(&self->expander, self->above, (size_t)region.left, (size_t)region.width,
                           image_row(&strip, row));
            }
        }
        RETURN_IF_FAILED(sink->push(sink, &strip, top, error));
    }
    return skip_rows(self, self->file->height - region.top - region.height, error);
}

ALWAYS_INLINE void spread_sized(const uint8_t *from, size_t count, uint8_t *to, size_t across,
                                size_t size) {
    for (size_t x = 0; x < count; x++) {
        memcpy(to + x * across * size, from + x * size, size);
    }
}

static void spread(const uint8_t *from, size_t count, uint8_t *to, size_t across, size_t size) {
    if (across == 1) {
        memcpy(to, from, count * size);
    } else if (size == 1) {
        spread_sized(from, count, to, across, 1);
    } else if (size == 3) {
        spread_sized(from, count, to, across, 3);
    } else if (size == 4) {
        spread_sized(from, count, to, across, 4);
    } else {
        spread_sized(from, count, to, across, size);
    }
}

/* `canvas` holds the region, and `line` is room for one of its rows. */
static stoker_status read_pass(reader *self, pass grid, rectangle region,
                               const stoker_image *canvas, uint8_t *line, stoker_error *error) {
    const rectangle extent = pass_extent(self->file, grid);
    const rectangle part = pass_part(grid, region);
    start_pass(self, extent.width, part.left + part.width);
    if (part.width == 0 || part.height == 0) {
        return skip_rows(self, extent.height, error);
    }
    const size_t size = shape_pixel_bytes(canvas->shape);
    const size_t left = (size_t)(grid.left + part.left * grid.across - region.left);
    RETURN_IF_FAILED(read_leading_rows(self, part.top, error));
    for (int32_t row = 0; row < part.height; row++) {
        RETURN_IF_FAILED(read_row(self, row % 2, error));
        png_expand(&self->expander, self->above, (size_t)part.left, (size_t)part.width, line);
        uint8_t *const to = image_row(canvas, grid.top + (part.top + row) * grid.down - region.top);
        spread(line, (size_t)part.width, to + left * size, (size_t)grid.across, size);
    }
    return skip_rows(self, extent.height - part.top - part.height, error);
}

static stoker_status read_interlaced(reader *self, rectangle region, row_sink *sink,
                                     stoker_error *error) {
    const stoker_shape shape = shape_resized(self->expander.shape, region.width, region.height);
    stoker_image canvas;
    stoker_image line;
    RETURN_IF_FAILED(image_allocate(&self->space->scratch, shape, &canvas, error));
    RETURN_IF_FAILED(
        image_allocate(&self->space->scratch, shape_resized(shape, shape.width, 1), &line, error));
    for (size_t index = 0; index < COUNT_OF(adam7); index++) {
        RETURN_IF_FAILED(read_pass(self, adam7[index], region, &canvas, line.pixels, error));
    }
    return push_in_strips(sink, &canvas, error);
}

static stoker_status allocate_rows(reader *self, rectangle region, stoker_error *error) {
    const size_t slots = (size_t)MIN(self->file->height, STRIP_ROWS);
    self->ring_stride = png_row_bytes(self->file, region.left + region.width);
    self->ring = arena_allocate(&self->space->scratch, slots, self->ring_stride);
    uint8_t *const zeros = arena_allocate(&self->space->scratch, self->ring_stride, 1);
    if (!self->ring || !zeros) {
        return FAIL_NO_MEMORY(error);
    }
    self->zeros = memset(zeros, 0, self->ring_stride);
    return STOKER_OK;
}

stoker_status png_read_region(const png_file *file, png_inflater *inflater, const codec_job *job,
                              rectangle region, row_sink *sink, stoker_error *error) {
    reader self = {.file = file, .inflater = inflater, .space = job->space};
    RETURN_IF_FAILED(png_inflater_start(inflater, file, inflated_bytes(file), job->space, error));
    RETURN_IF_FAILED(
        png_expander_init(&self.expander, file, job->options, &job->space->scratch, error));
    RETURN_IF_FAILED(allocate_rows(&self, region, error));
    RETURN_IF_FAILED(file->interlaced ? read_interlaced(&self, region, sink, error)
                                      : read_sequential(&self, region, sink, error));
    return png_inflater_finish(inflater, error);
}
