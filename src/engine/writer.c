#include "engine/writer.h"

void writer_forget(writer *self) {
    self->step_count = 0;
}

size_t writer_first_step(const plan *drawn) {
    size_t first = drawn->count;
    for (size_t index = drawn->count; index-- > 0;) {
        const step_type *const type = drawn->steps[index].type;
        if (!type->by_level && !type->patch) {
            break;
        }
        first = type->by_level ? index : first;
    }
    return first;
}

/* Leaves the patches out. */
static stoker_status apply_all(const step *steps, size_t count, stoker_image *image,
                               workspace *space, stoker_error *error) {
    for (const step *each = steps; each < steps + count; each++) {
        if (each->type->by_level) {
            RETURN_IF_FAILED(
                each->type->apply(each, shape_rectangle(image->shape), image, space, error));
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
    RETURN_IF_FAILED(apply_all(steps, count, &ramp, space, error));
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

static void lay_out(const stoker_image *image, write_target target) {
    if (!target.planar || image->shape.channels == 1) {
        const stoker_image dense = image_dense(target.start, image->shape);
        image_copy(image, &dense);
    } else if (image->shape.dtype == STOKER_UINT8) {
        kernels_get()->split_planes(image, target.start);
    } else {
        split_planes_c(image, target.start);
    }
}

/* Paints the first step's patch, as the rest make it, over what has been written. */
static stoker_status write_patch(const step *steps, size_t count, write_target target,
                                 workspace *space, stoker_error *error) {
    rectangle covered;
    stoker_image pixels;
    stoker_image laid;
    RETURN_IF_FAILED(steps->type->patch(steps, &covered, &pixels, space, error));
    const bool alike = pixels.stride == 0;
    pixels.shape.height = alike ? 1 : covered.height;
    RETURN_IF_FAILED(apply_all(steps, count, &pixels, space, error));
    RETURN_IF_FAILED(image_allocate(&space->scratch, pixels.shape, &laid, error));
    lay_out(&pixels, (write_target){.start = laid.pixels, .planar = target.planar});

    stoker_shape plane = steps[count - 1].to;
    const int32_t planes = target.planar ? plane.channels : 1;
    plane.channels /= planes;
    const stoker_shape part = shape_resized(plane, covered.width, pixels.shape.height);
    for (size_t index = 0; index < (size_t)planes; index++) {
        const stoker_image whole = image_dense(target.start + index * shape_bytes(plane), plane);
        const stoker_image to = image_view(&whole, covered);
        const stoker_image from = {laid.pixels + index * shape_bytes(part),
                                   alike ? 0 : (ptrdiff_t)shape_row_bytes(part), to.shape};
        image_copy(&from, &to);
    }
    return STOKER_OK;
}

stoker_status writer_write(writer *self, canvas made, const plan *drawn, size_t first,
                           write_target target, stoker_error *error) {
    workspace *const space = drawn->space;
    const step *const steps = drawn->steps + first;
    const size_t count = drawn->count - first;
    const stoker_shape shape = made.image.shape;
    const bool tabled = count >= 1 && count <= MOST_TABLED_STEPS && shape.dtype == STOKER_UINT8 &&
                        shape.channels <= LOOKUP_CHANNELS && drawn->shape.dtype != STOKER_UINT8;
    if (tabled) {
        RETURN_IF_FAILED(update_table(self, steps, count, space, error));
        kernels_get()->look_up(table_after(self, &made), &made.image, target);
    } else {
        RETURN_IF_FAILED(canvas_settle(&made, &space->scratch, error));
        RETURN_IF_FAILED(apply_all(steps, count, &made.image, space, error));
        lay_out(&made.image, target);
    }
    for (size_t index = 0; index < count; index++) {
        if (steps[index].type->patch) {
            RETURN_IF_FAILED(write_patch(steps + index, count - index, target, space, error));
        }
    }
    return STOKER_OK;
}
