/* Contrast-limited adaptive histogram equalization, of grey or of Lab's L, as OpenCV does it. */
#include "transform/colour/lab.h"
#include "transform/colour/planes.h"
#include "transform/operation.h"

#include <math.h>

enum { MOST_TILES = 256 };

typedef struct tiling {
    int32_t columns;
    int32_t rows;
    int32_t width; /* of a tile; the last ones reach into a mirror image */
    int32_t height;
    int32_t limit; /* on a level's count */
} tiling;

static void count_tile(const stoker_image *plane, rectangle tile, int32_t *counts) {
    /* Neighbours are often equal, and would wait for each other's counts in one table. */
    int32_t odd_counts[LEVELS] = {0};
    const int32_t width = plane->shape.width;
    const int32_t height = plane->shape.height;
    const int32_t end = tile.left + tile.width;
    for (int32_t y = tile.top; y < tile.top + tile.height; y++) {
        const uint8_t *const levels =
            image_row(plane, y < height ? y : pad_source(y, height, PAD_REFLECT));
        int32_t x = tile.left;
        for (; x + 1 < MIN(end, width); x += 2) {
            counts[levels[x]]++;
            odd_counts[levels[x + 1]]++;
        }
        for (; x < end; x++) {
            counts[levels[x < width ? x : pad_source(x, width, PAD_REFLECT)]]++;
        }
    }
    for (int32_t level = 0; level < LEVELS; level++) {
        counts[level] += odd_counts[level];
    }
}

/* What is over the limit is shared out evenly, and the remainder at even intervals. */
static void limit_counts(int32_t *counts, int32_t limit) {
    int32_t excess = 0;
    for (int32_t level = 0; level < LEVELS; level++) {
        excess += MAX(counts[level] - limit, 0);
    }
    for (int32_t level = 0; level < LEVELS; level++) {
        counts[level] = MIN(counts[level], limit) + excess / LEVELS;
    }
    const int32_t remainder = excess % LEVELS;
    const int32_t interval = LEVELS / MAX(remainder, 1);
    for (int32_t given = 0; given < remainder; given++) {
        counts[(ptrdiff_t)given * interval]++;
    }
}

/* Makes the maps of a row of tiles. */
static void map_tiles(const tiling *tiles, const stoker_image *plane, int32_t row, uint8_t *maps) {
    const float scale = UINT8_MAX / (float)(tiles->width * tiles->height);
    for (int32_t column = 0; column < tiles->columns; column++, maps += LEVELS) {
        int32_t counts[LEVELS] = {0};
        const rectangle tile = {column * tiles->width, row * tiles->height, tiles->width,
                                tiles->height};
        count_tile(plane, tile, counts);
        limit_counts(counts, tiles->limit);
        for (int32_t level = 0, sum = 0; level < LEVELS; level++) {
            sum += counts[level];
            counts[level] = sum;
        }
        for (int32_t level = 0; level < LEVELS; level++) {
            maps[level] = (uint8_t)round_to_even((float)counts[level] * scale);
        }
    }
}

/* Gap 0 lies before the first tile's centre, and gap `count` after the last one's. */
static int32_t gap_at(int32_t place, int32_t side, int32_t count, float *share) {
    const float exact = (float)place * (1 / (float)side) - 0.5F;
    const float before = floorf(exact);
    *share = exact - before;
    return MIN((int32_t)before + 1, count);
}

static void join_corners(const tiling *tiles, const uint8_t *maps, int32_t gap,
                         uint32_t *restrict corners) {
    const ptrdiff_t row_bytes = (ptrdiff_t)tiles->columns * LEVELS;
    const uint8_t *const upper = maps + MAX(gap - 1, 0) * row_bytes;
    const uint8_t *const lower = maps + MIN(gap, tiles->rows - 1) * row_bytes;
    for (ptrdiff_t column = 0; column <= tiles->columns; column++, corners += LEVELS) {
        const ptrdiff_t left = MAX(column - 1, 0) * LEVELS;
        const ptrdiff_t right = MIN(column, tiles->columns - 1) * LEVELS;
        for (ptrdiff_t level = 0; level < LEVELS; level++) {
            corners[level] = upper[left + level] | (uint32_t)upper[right + level] << 8 |
                             (uint32_t)lower[left + level] << 16 |
                             (uint32_t)lower[right + level] << 24;
        }
    }
}

/* Changes the rows of the plane that `needed` covers. */
static stoker_status equalize(const tiling *tiles, const stoker_image *plane, rectangle needed,
                              workspace *space, stoker_error *error) {
    arena *const memory = &space->scratch;
    const size_t width = (size_t)plane->shape.width;
    const size_t entries = (size_t)tiles->columns * LEVELS;
    uint8_t *const maps = arena_allocate(memory, (size_t)tiles->rows, entries);
    uint32_t *const corners = arena_allocate(memory, entries + LEVELS, sizeof *corners);
    int32_t *const starts = arena_allocate(memory, width, sizeof *starts);
    float *const across = arena_allocate(memory, width, sizeof *across);
    if (!maps || !corners || !starts || !across) {
        return FAIL_NO_MEMORY(error);
    }
    for (int32_t row = 0; row < tiles->rows; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        map_tiles(tiles, plane, row, maps + (size_t)row * entries);
    }
    for (int32_t x = 0; x < plane->shape.width; x++) {
        starts[x] = gap_at(x, tiles->width, tiles->columns, &across[x]) * LEVELS;
    }
    tile_row row = {corners, starts, across, 0, width};
    for (int32_t y = needed.top, joined = -1; y < needed.top + needed.height; y++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        const int32_t gap = gap_at(y, tiles->height, tiles->rows, &row.down);
        if (gap != joined) {
            join_corners(tiles, maps, gap, corners);
            joined = gap;
        }
        kernels_get()->colour.map_between_tiles(&row, image_row(plane, y));
    }
    return STOKER_OK;
}

/* Where a strip's pixels are in three dense planes, which follow each other. */
static colour_planes planes_at(uint8_t *memory, stoker_shape shape, rectangle part) {
    const size_t size = (size_t)shape.width * (size_t)shape.height;
    uint8_t *const first = memory + (size_t)part.top * (size_t)shape.width + part.left;
    return (colour_planes){{first, first + size, first + 2 * size},
                           (size_t)part.width * (size_t)part.height};
}

/* `to` is dense, and only the rows that `needed` covers are made. */
static stoker_status equalize_rgb(const step *self, const stoker_image *from,
                                  const stoker_image *to, workspace *space, stoker_error *error) {
    const colour_kernels *const kernel = &kernels_get()->colour;
    const stoker_shape shape = from->shape;
    stoker_image lab;
    RETURN_IF_FAILED(image_allocate(&space->scratch, shape, &lab, error));
    strip pixels;
    for (pixels.part = (rectangle){0}; strip_next(&pixels, from);) {
        RETURN_IF_FAILED(workspace_check(space, error));
        const colour_planes planes = planes_at(lab.pixels, shape, pixels.part);
        kernel->to_lab(lab_tables_get(), &pixels.planes, &planes);
    }
    const stoker_image lightness =
        image_dense(lab.pixels, (stoker_shape){shape.height, shape.width, 1, STOKER_UINT8});
    RETURN_IF_FAILED(equalize(self->parameters, &lightness, self->needed, space, error));
    const rectangle rows = {0, self->needed.top, shape.width, self->needed.height};
    const colour_planes planes = planes_at(lab.pixels, shape, rows);
    kernel->from_lab(lab_tables_get(), &planes);
    kernel->merge_planes(&planes, image_row(to, rows.top));
    return STOKER_OK;
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    (void)given;
    RETURN_IF_FAILED(image_rescale(image, STOKER_UINT8, space, error));
    const stoker_image from = *image;
    RETURN_IF_FAILED(image_allocate(&space->scratch, from.shape, image, error));
    if (from.shape.channels == 3) {
        RETURN_IF_FAILED(equalize_rgb(self, &from, image, space, error));
    } else {
        image_copy(&from, image);
        RETURN_IF_FAILED(equalize(self->parameters, image, self->needed, space, error));
    }
    *image = image_view(image, self->needed);
    return image_rescale(image, self->to.dtype, space, error);
}

static const step_type clahe_step = {.map_back = step_whole, .apply = apply};

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    RETURN_IF_FAILED(require_grey_or_rgb(drawn, "CLAHE", error));
    const stoker_shape shape = drawn->shape;
    tiling tiles = {.columns = operation_integer(operation, 2),
                    .rows = operation_integer(operation, 3)};
    /* OpenCV pads both sides if either needs it. */
    const bool padded = shape.width % tiles.columns != 0 || shape.height % tiles.rows != 0;
    tiles.width = shape.width / tiles.columns + padded;
    tiles.height = shape.height / tiles.rows + padded;
    const double area = (double)tiles.width * tiles.height;
    if (MAX(tiles.columns, tiles.rows) > MOST_TILES || area > INT32_MAX) {
        return FAIL(error, STOKER_INVALID,
                    "CLAHE takes up to %d tiles a side, of under 2^31 pixels", MOST_TILES);
    }
    const double limit = operation_uniform(operation, 0, random) * area / LEVELS;
    tiles.limit = (int32_t)(limit > 0 ? CLAMP(limit, 1, area) : area);
    return plan_append_with(drawn, &clahe_step, shape, &tiles, sizeof tiles, error);
}

/* Arguments: the least and most clip limit, of which 0 is none; the tiles across, and down. */
const operation_type clahe_operation = {"clahe", "wwss", draw};
