#include "transform/geometry/warp.h"

#include "transform/geometry/stage.h"

#include <math.h>

stoker_status plan_warp(plan *drawn, const step_type *type, point size, warp_style style,
                        void *parameters, size_t bytes, stoker_error *error) {
    const stoker_shape from = drawn->shape;
    if (!(size.x >= 1 && size.x <= LONGEST_WARPED_SIDE && size.y >= 1 &&
          size.y <= LONGEST_WARPED_SIDE) ||
        MAX(from.width, from.height) > LONGEST_WARPED_SIDE) {
        return FAIL(error, STOKER_INVALID,
                    "cannot warp %dx%d pixels to %gx%g (height x width): the longest side is %d",
                    from.height, from.width, size.y, size.x, LONGEST_WARPED_SIDE);
    }
    if (style.filter > INTERPOLATION_BICUBIC) {
        return FAIL(error, STOKER_INVALID, "a warp's filter is nearest, bilinear or bicubic");
    }
    RETURN_IF_FAILED(channel_numbers_check(style.fill, from, "fill", error));
    const bool fades = style.edge == BORDER_PILLOW && style.filter == INTERPOLATION_BILINEAR &&
                       plan_imitates_byte_tensor(drawn);
    *(border *)parameters = fades ? BORDER_FADED : style.edge;
    const stoker_shape to = shape_resized(from, (int32_t)size.x, (int32_t)size.y);
    RETURN_IF_FAILED(plan_append_with(drawn, type, to, parameters, bytes, error));
    plan_last(drawn)->filter = style.filter;
    plan_last(drawn)->fill = style.fill;
    return STOKER_OK;
}

static bool repeats(border edge) {
    return edge == BORDER_REFLECT || edge == BORDER_WRAP || edge == BORDER_REFLECT_101;
}

static void reach_along(const step *self, double low, double high, int32_t side, int32_t *first,
                        int32_t *count) {
    /* Fixed point drifts by up to half a pixel over the longest sides. */
    const double around = warp_taps(self) / 2.0;
    low = floor(low - around);
    high = floor(high + around);
    if (!(low <= high) || (repeats(warp_border(self)) && (low < 0 || high >= side))) {
        low = 0;
        high = side;
    }
    *first = (int32_t)CLAMP(low, 0, side - 1);
    *count = (int32_t)CLAMP(high, 0, side - 1) - *first + 1;
}

rectangle warp_reach(const step *self, box bounds) {
    rectangle part;
    reach_along(self, bounds.left, bounds.right, self->from.width, &part.left, &part.width);
    reach_along(self, bounds.top, bounds.bottom, self->from.height, &part.top, &part.height);
    return part;
}

/* Moves coordinates beyond the input to those that show the same. */
static void fold(const stage *staged, int32_t side, size_t count, int32_t *coordinates) {
    const step *const self = staged->owner;
    const warp_kernels *const kernel = staged->kernel;
    const border edge = warp_border(self);
    if (edge == BORDER_REPLICATE || (repeats(edge) && side == 1)) {
        kernel->clamp(stage_range(0, side, warp_taps(self) - 1), count, coordinates);
    } else if (repeats(edge)) {
        const warp_range range = stage_range(0, side, edge == BORDER_REFLECT_101 ? -1 : 0);
        kernel->repeat(range, edge != BORDER_WRAP, count, coordinates);
    }
}

static void add_terms(const generator *base, int32_t row, coordinate_row to) {
    const tables *const self = (const tables *)base;
    const warp_kernels *const kernel = &kernels_get()->warp;
    const int32_t index = row - base->owner->needed.top;
    kernel->offset(self->of_column[0], self->of_row[0][index], to.count, to.x);
    kernel->offset(self->of_column[1], self->of_row[1][index], to.count, to.y);
}

stoker_status tables_start(tables *self, const step *owner, arena *memory, stoker_error *error) {
    const size_t columns = warp_columns(owner);
    const size_t rows = (size_t)owner->needed.height;
    int32_t *const terms = arena_allocate(memory, 2 * (columns + rows), sizeof *terms);
    if (!terms) {
        return FAIL_NO_MEMORY(error);
    }
    memset(terms, 0, 2 * (columns + rows) * sizeof *terms);
    int32_t *const of_rows = terms + 2 * columns;
    *self = (tables){{add_terms, owner}, {terms, terms + columns}, {of_rows, of_rows + rows}};
    return STOKER_OK;
}

/* Saves adding a row's terms to each coordinate, by taking them from the layout instead. */
static void locate_terms(const tables *self, int32_t index, const stage *staged, place_row to) {
    warp_layout layout = staged->layout;
    const int64_t x = self->of_row[0][index];
    const int64_t y = self->of_row[1][index];
    layout.window.x.low = (int32_t)(layout.window.x.low - x);
    layout.window.y.low = (int32_t)(layout.window.y.low - y);
    layout.origin_x = (int32_t)(layout.origin_x - x);
    layout.origin_y = (int32_t)(layout.origin_y - y);
    const coordinate_row terms = {self->of_column[0], self->of_column[1], to.count};
    staged->kernel->locate(&layout, terms, to);
}

typedef struct row_buffers {
    coordinate_row coordinates;
    place_row places;
    uint8_t *marks;
} row_buffers;

static stoker_status allocate(const step *self, arena *memory, row_buffers *rows,
                              stoker_image *image, stoker_error *error) {
    const size_t count = warp_columns(self);
    const stoker_shape shape = shape_resized(self->to, self->needed.width, self->needed.height);
    uint32_t *const words = arena_allocate(memory, count, 4 * sizeof *words + 1);
    /* What a row writes past its end, the next row overwrites. */
    const size_t spare = WARP_GROUP * shape_pixel_bytes(shape) + WARP_SLACK;
    *image = image_dense(arena_allocate(memory, shape_bytes(shape) + spare, 1), shape);
    if (!words || !image->pixels) {
        return FAIL_NO_MEMORY(error);
    }
    uint32_t *const fractions = self->filter == INTERPOLATION_NEAREST ? NULL : words + 3 * count;
    *rows = (row_buffers){{(int32_t *)words, (int32_t *)words + count, count},
                          {words + 2 * count, fractions, count},
                          (uint8_t *)(words + 4 * count)};
    return STOKER_OK;
}

stoker_status warp_apply(const generator *source, rectangle given, stoker_image *image,
                         workspace *space, stoker_error *error) {
    const step *const self = source->owner;
    const border edge = warp_border(self);
    const bool fades = edge == BORDER_FADED && self->filter != INTERPOLATION_NEAREST;
    const bool plain = !fades && !repeats(edge) && edge != BORDER_REPLICATE;
    stage staged;
    row_buffers rows;
    RETURN_IF_FAILED(stage_build(&staged, self, given, image, &space->scratch, error));
    RETURN_IF_FAILED(allocate(self, &space->scratch, &rows, image, error));
    for (int32_t row = 0; row < self->needed.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        if (plain && source->generate == add_terms) {
            locate_terms((const tables *)source, row, &staged, rows.places);
        } else {
            source->generate(source, self->needed.top + row, rows.coordinates);
            fold(&staged, self->from.width, rows.coordinates.count, rows.coordinates.x);
            fold(&staged, self->from.height, rows.coordinates.count, rows.coordinates.y);
            staged.kernel->locate(&staged.layout, rows.coordinates, rows.places);
        }
        stage_sample(&staged, rows.places, image_row(image, row));
        if (fades) {
            stage_fade(&staged, rows.coordinates, rows.marks, image_row(image, row));
        }
    }
    return STOKER_OK;
}
