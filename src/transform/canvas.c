#include "transform/canvas.h"

#include "kernel/kernels.h"

stoker_status canvas_settle(canvas *self, arena *memory, stoker_error *error) {
    if (self->maps) {
        const stoker_image from = self->image;
        RETURN_IF_FAILED(image_allocate(memory, from.shape, &self->image, error));
        kernels_get()->colour.map_levels(self->maps, &from, &self->image);
        self->maps = NULL;
    }
    return STOKER_OK;
}

static stoker_status tabulate(canvas *self, const step *current, workspace *space,
                              stoker_error *error) {
    if (current->type->map_back) {
        RETURN_IF_FAILED(canvas_settle(self, &space->scratch, error));
    }
    const size_t channels = (size_t)self->image.shape.channels;
    uint8_t *const maps = arena_allocate(&space->scratch, channels, LEVELS);
    if (!maps) {
        return FAIL_NO_MEMORY(error);
    }
    RETURN_IF_FAILED(current->type->tabulate(current, &self->image, maps, space, error));
    if (!self->maps) {
        self->maps = maps;
        return STOKER_OK;
    }
    for (size_t entry = 0; entry < channels * LEVELS; entry++) {
        self->maps[entry] = maps[entry / LEVELS * LEVELS + self->maps[entry]];
    }
    return STOKER_OK;
}

static stoker_status paint_over(stoker_image *image, const step *current, workspace *space,
                                stoker_error *error) {
    rectangle covered;
    stoker_image pixels;
    RETURN_IF_FAILED(current->type->patch(current, &covered, &pixels, space, error));
    const rectangle shown = rectangle_overlap(covered, current->needed);
    if (shown.width > 0 && shown.height > 0) {
        const stoker_image from = *image;
        RETURN_IF_FAILED(image_allocate(&space->scratch, from.shape, image, error));
        image_copy(&from, image);
        const stoker_image part = image_view(&pixels, rectangle_within(shown, covered));
        const stoker_image target = image_view(image, rectangle_within(shown, current->needed));
        image_copy(&part, &target);
    }
    return STOKER_OK;
}

/* Makes one part of step->needed in its place in the result, and leaves no memory in use. */
static stoker_status make_tile(const step *current, rectangle tile, rectangle given,
                               const stoker_image *from, const stoker_image *result,
                               workspace *space, stoker_error *error) {
    const arena_mark start = arena_now(&space->scratch);
    step narrowed = *current;
    narrowed.needed = tile;
    const rectangle read = current->type->map_back(&narrowed);
    stoker_image made = image_view(from, rectangle_within(read, given));
    RETURN_IF_FAILED(current->type->apply(&narrowed, read, &made, space, error));
    const stoker_image place = image_view(result, rectangle_within(tile, current->needed));
    image_copy(&made, &place);
    arena_rewind(&space->scratch, start);
    return STOKER_OK;
}

static stoker_status apply_in_tiles(const step *current, rectangle given, stoker_image *image,
                                    workspace *space, stoker_error *error) {
    const rectangle needed = current->needed;
    const stoker_image from = *image;
    const stoker_shape shape = shape_resized(current->to, needed.width, needed.height);
    RETURN_IF_FAILED(image_allocate(&space->scratch, shape, image, error));
    for (int32_t top = 0; top < needed.height; top += TILE_SIDE) {
        for (int32_t left = 0; left < needed.width; left += TILE_SIDE) {
            const rectangle square = {needed.left + left, needed.top + top, TILE_SIDE, TILE_SIDE};
            RETURN_IF_FAILED(make_tile(current, rectangle_overlap(square, needed), given, &from,
                                       image, space, error));
        }
    }
    return STOKER_OK;
}

static stoker_status run_step(canvas *self, const step *current, rectangle given, workspace *space,
                              stoker_error *error) {
    const step_type *const type = current->type;
    if (type->tabulate && current->from.dtype == STOKER_UINT8) {
        return tabulate(self, current, space, error);
    }
    if (!type->apply && !type->patch) {
        return STOKER_OK;
    }
    RETURN_IF_FAILED(workspace_check(space, error));
    RETURN_IF_FAILED(canvas_settle(self, &space->scratch, error));
    if (type->patch) {
        return paint_over(&self->image, current, space, error);
    }
    if (type->tiled && MAX(current->needed.width, current->needed.height) > TILE_SIDE) {
        return apply_in_tiles(current, given, &self->image, space, error);
    }
    return type->apply(current, given, &self->image, space, error);
}

stoker_status canvas_run(canvas *self, const plan *drawn, size_t first, size_t end,
                         stoker_error *error) {
    arena *const memory = &drawn->space->scratch;
    const arena_mark start = arena_now(memory);
    for (size_t index = first; index < end; index++) {
        const step *const current = &drawn->steps[index];
        RETURN_IF_FAILED(run_step(self, current, plan_given(drawn, index), drawn->space, error));
        if (shape_equal(self->image.shape, current->to)) {
            self->image = image_view(&self->image, current->needed);
        }
        /* However long a chain is, it holds a large image only a few times over. */
        arena_keep_only(memory, start, self->image.pixels, self->maps);
    }
    return STOKER_OK;
}
