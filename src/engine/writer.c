#include "engine/writer.h"

void writer_forget(writer *self) {
    self->step_count = 0;
}

static stoker_status apply_all(const step *steps, size_t count, stoker_image *image, arena *memory,
                               stoker_error *error) {
    for (size_t index = 0; index < count; index++) {
        RETURN_IF_FAILED(
            step_type_of(&steps[index])
                ->apply(&steps[index], shape_rectangle(image->shape), image, memory, error));
    }
    return STOKER_OK;
}

/* Runs the steps themselves on every level, so that the table cannot disagree with them. */
static stoker_status fill_table(lookup_table *table, const step *steps, size_t count, arena *memory,
                                stoker_error *error) {
    const size_t channels = (size_t)steps[0].from.channels;
    uint8_t levels[256 * LOOKUP_CHANNELS];
    for (size_t level = 0; level < 256; level++) {
        memset(levels + level * channels, (int)level, channels);
    }
    stoker_image ramp = image_dense(levels, shape_resized(steps[0].from, 256, 1));
    RETURN_IF_FAILED(apply_all(steps, count, &ramp, memory, error));
    table->item_size = dtype_size(ramp.shape.dtype);
    for (size_t channel = 0; channel < channels; channel++) {
        for (size_t level = 0; level < 256; level++) {
            const size_t item = level * channels + channel;
            const uint32_t value = table->item_size == 2 ? ((const uint16_t *)ramp.pixels)[item]
                                                         : load_le32(ramp.pixels + item * 4);
            table->values[channel][level] = value;
            for (size_t byte = 0; byte < 4; byte++) {
                table->bytes[channel][byte][level] = (uint8_t)(value >> (8 * byte));
            }
        }
    }
    return STOKER_OK;
}

static stoker_status update_table(writer *self, const step *steps, size_t count, arena *memory,
                                  stoker_error *error) {
    step unsized[MOST_TABLED_STEPS];
    memcpy(unsized, steps, count * sizeof *steps);
    for (size_t index = 0; index < count; index++) {
        unsized[index].from = shape_resized(steps[index].from, 0, 0);
        unsized[index].to = shape_resized(steps[index].to, 0, 0);
        unsized[index].needed = (rectangle){0};
    }
    /* Padding that differs would cost only a new table. */
    if (count != self->step_count ||
        memcmp((const void *)unsized, (const void *)self->steps, count * sizeof *steps) != 0) {
        self->step_count = 0;
        RETURN_IF_FAILED(fill_table(&self->table, steps, count, memory, error));
        memcpy(self->steps, unsized, count * sizeof *steps);
        self->step_count = count;
    }
    return STOKER_OK;
}

stoker_status writer_write(writer *self, stoker_image image, const step *steps, size_t count,
                           write_target target, arena *memory, stoker_error *error) {
    if (count >= 1 && count <= MOST_TABLED_STEPS && image.shape.dtype == STOKER_UINT8 &&
        image.shape.channels <= LOOKUP_CHANNELS && steps[count - 1].to.dtype != STOKER_UINT8) {
        RETURN_IF_FAILED(update_table(self, steps, count, memory, error));
        kernels_get()->look_up(&self->table, &image, target);
        return STOKER_OK;
    }
    RETURN_IF_FAILED(apply_all(steps, count, &image, memory, error));
    if (!target.planar || image.shape.channels == 1) {
        const stoker_image dense = image_dense(target.start, image.shape);
        image_copy(&image, &dense);
    } else if (image.shape.dtype == STOKER_UINT8) {
        kernels_get()->split_planes(&image, target.start);
    } else {
        split_planes_c(&image, target.start);
    }
    return STOKER_OK;
}
