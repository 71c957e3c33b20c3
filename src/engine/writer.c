#include "engine/writer.h"

void writer_forget(writer *self) {
    self->step_count = 0;
}

/* A strip of so many items stays in the cache through all of its steps. */
enum { STRIP_ITEMS = 4096 };

/* A step on uint8 is left to the canvas, so that the table can follow it. */
static bool runs_in_strips(const step *each) {
    return each->type->by_level || (each->type->by_pixel && each->from.dtype != STOKER_UINT8);
}

size_t writer_first_step(const plan *drawn) {
    size_t first = drawn->count;
    for (size_t index = drawn->count; index-- > 0;) {
        if (runs_in_strips(&drawn->steps[index])) {
            first = index;
        } else if (!drawn->steps[index].type->patch) {
            break;
        }
    }
    return first;
}

/* The image is that part of the whole. Leaves the patches out. */
static stoker_status apply_all(const step *steps, size_t count, rectangle part, stoker_image *image,
                               workspace *space, stoker_error *error) {
    for (const step *each = steps; each < steps + count; each++) {
        if (!each->type->patch) {
            RETURN_IF_FAILED(each->type->apply(each, part, image, space, error));
        }
    }
    return STOKER_OK;
}

static void set_channel(lookup_table *table, size_t channel, const uint32_t *restrict values) {
    memcpy(table->values[channel], values, sizeof table->values[channel]);
    for (size_t byte = 0; byte < sizeof *values; byte++) {
        for (size_t level = 0; level < LEVELS; level++) {
            table->bytes[channel][byte][level] = (uint8_t)(values[level] >> (8 * byte));
        }
    }
}

/* Runs the steps themselves on every level, so that the table cannot disagree with them. */
static stoker_status fill_table(lookup_table *table, const step *steps, size_t count,
                                workspace *space, stoker_error *error) {
    const size_t channels = (size_t)steps[0].from.channels;
    uint8_t levels[LEVELS * LOOKUP_CHANNELS];
    for (size_t level = 0; level < LEVELS; level++) {
        memset(levels + level * channels, (int)level, channels);
    }
    stoker_image ramp = image_dense(levels, shape_resized(steps[0].from, LEVELS, 1));
    RETURN_IF_FAILED(apply_all(steps, count, shape_rectangle(ramp.shape), &ramp, space, error));
    table->item_size = dtype_size(ramp.shape.dtype);
    for (size_t channel = 0; channel < channels; channel++) {
        uint32_t values[LEVELS];
        for (size_t level = 0; level < LEVELS; level++) {
            const size_t item = level * channels + channel;
            values[level] = table->item_size == 2 ? ((const uint16_t *)ramp.pixels)[item]
                                                  : load_le32(ramp.pixels + item * 4);
        }
        set_channel(table, channel, values);
    }
    return STOKER_OK;
}

static stoker_status update_table(writer *self, const step *steps, size_t count, workspace *space,
                                  stoker_error *error) {
    step unsized[MOST_TABLED_STEPS];
    size_t kept = 0;
    for (const step *each = steps; each < steps + count; each++) {
        if (each->type->by_level) {
            memcpy(&unsized[kept], each, sizeof *each);
            unsized[kept].from = shape_resized(each->from, 0, 0);
            unsized[kept].to = shape_resized(each->to, 0, 0);
            unsized[kept++].needed = (rectangle){0};
        }
    }
    /* Padding that differs would cost only a new table. */
    if (kept != self->step_count ||
        memcmp((const void *)unsized, (const void *)self->steps, kept * sizeof *steps) != 0) {
        self->step_count = 0;
        RETURN_IF_FAILED(fill_table(&self->table, steps, count, space, error));
        memcpy(self->steps, unsized, kept * sizeof *steps);
        self->step_count = kept;
    }
    return STOKER_OK;
}

static const lookup_table *table_after(writer *self, const canvas *made) {
    if (!made->maps) {
        return &self->table;
    }
    self->mapped.item_size = self->table.item_size;
    for (size_t channel = 0; channel < (size_t)made->image.shape.channels; channel++) {
        uint32_t values[LEVELS];
        for (size_t level = 0; level < LEVELS; level++) {
            values[level] = self->table.values[channel][made->maps[channel * LEVELS + level]];
        }
        set_channel(&self->mapped, channel, values);
    }
    return &self->mapped;
}

/* Writes the pixels of one part of a result, which has the shape `whole`. */
static void lay_out(const stoker_image *pixels, rectangle part, stoker_shape whole,
                    write_target target) {
    const bool planar = target.planar && whole.channels > 1;
    if (planar && whole.dtype == STOKER_UINT8 && shape_equal(pixels->shape, whole)) {
        kernels_get()->split_planes(pixels, target.start);
        return;
    }
    whole.channels = planar ? 1 : whole.channels;
    const stoker_image plane = image_dense(target.start, whole);
    const stoker_image place = image_view(&plane, part);
    if (planar) {
        kernels_get()->floats.split(pixels, &place, shape_bytes(whole));
    } else {
        image_copy(pixels, &place);
    }
}

static bool is_by_level(const step *steps, size_t count) {
    bool by_level = true;
    for (const step *each = steps; each < steps + count; each++) {
        by_level &= each->type->by_level || each->type->patch;
    }
    return by_level;
}

/* Takes the pixels of a part through the steps, of which there is at least one, to the target. */
static stoker_status write_strips(const step *steps, size_t count, const stoker_image *pixels,
                                  rectangle part, write_target target, workspace *space,
                                  stoker_error *error) {
    /* Rows that are alike stay so, and one then stands for all. */
    const bool alike = pixels->stride == 0 && is_by_level(steps, count);
    const size_t fitting = STRIP_ITEMS / ((size_t)part.width * (size_t)pixels->shape.channels);
    const int32_t rows = alike ? part.height : (int32_t)MAX(fitting, 1);
    const arena_mark start = arena_now(&space->scratch);
    for (int32_t top = 0; top < part.height; top += rows) {
        const rectangle place = {part.left, part.top + top, part.width,
                                 MIN(rows, part.height - top)};
        rectangle worked = place;
        worked.height = alike ? 1 : place.height;
        stoker_image strip = image_rows(pixels, top, worked.height);
        RETURN_IF_FAILED(workspace_check(space, error));
        RETURN_IF_FAILED(apply_all(steps, count, worked, &strip, space, error));
        strip.stride = alike ? 0 : strip.stride;
        strip.shape.height = place.height;
        lay_out(&strip, place, steps[count - 1].to, target);
        arena_rewind(&space->scratch, start);
    }
    return STOKER_OK;
}

bool writer_can_defer(const plan *drawn, size_t first) {
    const step *const steps = drawn->steps + first;
    const size_t count = drawn->count - first;
    size_t tabled = 0;
    for (const step *each = steps; each < steps + count; each++) {
        tabled += each->type->by_level;
    }
    return count > 0 && tabled <= MOST_TABLED_STEPS && is_by_level(steps, count) &&
           steps->from.dtype == STOKER_UINT8 && steps->from.channels <= LOOKUP_CHANNELS &&
           steps[count - 1].to.dtype != STOKER_UINT8;
}

/* Paints each patch, as the steps after it make it, over what has been written. */
static stoker_status write_patches(const step *steps, size_t count, write_target target,
                                   workspace *space, stoker_error *error) {
    for (; count > 0; steps++, count--) {
        if (steps->type->patch) {
            rectangle covered;
            stoker_image pixels;
            RETURN_IF_FAILED(steps->type->patch(steps, &covered, &pixels, space, error));
            RETURN_IF_FAILED(write_strips(steps, count, &pixels, covered, target, space, error));
        }
    }
    return STOKER_OK;
}

stoker_status writer_write(writer *self, canvas made, const plan *drawn, size_t first,
                           write_target target, stoker_error *error) {
    workspace *const space = drawn->space;
    const step *const steps = drawn->steps + first;
    const size_t count = drawn->count - first;
    const rectangle whole = shape_rectangle(drawn->shape);
    if (writer_can_defer(drawn, first)) {
        RETURN_IF_FAILED(update_table(self, steps, count, space, error));
        kernels_get()->look_up(table_after(self, &made), &made.image, target);
        return write_patches(steps, count, target, space, error);
    }
    if (count == 0 && made.maps && !target.planar) {
        const stoker_image dense = image_dense(target.start, drawn->shape);
        kernels_get()->colour.map_levels(made.maps, &made.image, &dense);
        return STOKER_OK;
    }
    RETURN_IF_FAILED(canvas_settle(&made, &space->scratch, error));
    if (count == 0) {
        lay_out(&made.image, whole, drawn->shape, target);
        return STOKER_OK;
    }
    RETURN_IF_FAILED(write_strips(steps, count, &made.image, whole, target, space, error));
    return write_patches(steps, count, target, space, error);
}

static stoker_status finish_patch(const step *steps, size_t count, patch *made, workspace *space,
                                  stoker_error *error) {
    RETURN_IF_FAILED(steps->type->patch(steps, &made->covered, &made->pixels, space, error));
    const bool alike = made->pixels.stride == 0;
    rectangle worked = made->covered;
    worked.height = alike ? 1 : worked.height;
    made->pixels.shape.height = worked.height;
    RETURN_IF_FAILED(apply_all(steps, count, worked, &made->pixels, space, error));
    made->pixels.stride = alike ? 0 : made->pixels.stride;
    made->pixels.shape.height = made->covered.height;
    return STOKER_OK;
}

stoker_status writer_defer(writer *self, const canvas *made, const plan *drawn, size_t first,
                           finishing *left, stoker_error *error) {
    workspace *const space = drawn->space;
    const step *steps = drawn->steps + first;
    size_t count = drawn->count - first;
    RETURN_IF_FAILED(update_table(self, steps, count, space, error));
    *left = (finishing){.table = table_after(self, made),
                        .patches = arena_allocate(&space->scratch, count, sizeof(patch))};
    if (!left->patches) {
        return FAIL_NO_MEMORY(error);
    }
    for (; count > 0; steps++, count--) {
        if (steps->type->patch) {
            patch *const next = &left->patches[left->patch_count++];
            RETURN_IF_FAILED(finish_patch(steps, count, next, space, error));
        }
    }
    return STOKER_OK;
}
