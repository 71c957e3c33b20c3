#include "transform/filter/lines.h"

#include "kernel/wide.h"

rectangle filter_map_back(const step *self) {
    const reach *const around = self->parameters;
    return step_neighbourhood(self, around->across, around->down);
}

/* A mirrored column is no farther inside the image than the reach goes, and so is given. */
static void list_copies(line_reader *self, int32_t left, int32_t first, int32_t end,
                        int32_t width) {
    for (int32_t column = first; column < end; column++) {
        const int32_t source = pad_source(column, width, self->mode);
        for (size_t channel = 0; channel < self->channels; channel++) {
            self->copies[self->copy_count++] =
                (margin_item){(size_t)(column - left) * self->channels + channel,
                              (size_t)(source - left) * self->channels + channel};
        }
    }
}

stoker_status filter_begin(const step *self, rectangle given, line_form form, stoker_image *image,
                           line_reader *reader, workspace *space, stoker_error *error) {
    const reach *const around = self->parameters;
    const rectangle needed = self->needed;
    const int32_t left = needed.left - around->across;
    const int32_t width = needed.width + 2 * around->across;
    const size_t channels = (size_t)self->from.channels;
    const size_t outside = (size_t)(width - given.width) * channels;
    *reader = (line_reader){
        .image = *image,
        .given = given,
        .height = self->from.height,
        .next = needed.top - around->down,
        .mode = around->mode,
        .form = form,
        .channels = channels,
        .items = (size_t)width * channels,
        .first = (size_t)(given.left - left) * channels,
        .copies = arena_allocate(&space->scratch, outside + 1, sizeof *reader->copies),
        .kernels = &kernels_get()->stencil,
    };
    const stoker_shape shape = shape_resized(self->to, needed.width, needed.height);
    *image = image_dense(line_allocate(&space->scratch, shape_bytes(shape), LINE_BYTES), shape);
    if (!reader->copies || !image->pixels) {
        return FAIL_NO_MEMORY(error);
    }
    list_copies(reader, left, left, given.left, self->from.width);
    list_copies(reader, left, given.left + given.width, left + width, self->from.width);
    return STOKER_OK;
}

ALWAYS_INLINE void fill_margins(const line_reader *self, uint8_t *restrict line, size_t size) {
    const margin_item *const end = self->copies + self->copy_count;
    for (const margin_item *copy = self->copies; copy < end; copy++) {
        memcpy(line + copy->place * size, line + copy->source * size, size);
    }
}

void line_fill_margins(const line_reader *self, void *line) {
    if (self->form == LINE_BYTES) {
        fill_margins(self, line, 1);
    } else if (self->form == LINE_FLOATS) {
        fill_margins(self, line, sizeof(float));
    } else {
        fill_margins(self, line, sizeof(int16_t));
    }
}

const uint8_t *line_source(const line_reader *self, int32_t row) {
    return image_row(&self->image, pad_source(row, self->height, self->mode) - self->given.top);
}

void line_read(line_reader *self, void *line) {
    const uint8_t *const from = line_source(self, self->next++);
    const size_t count = row_items(&self->image);
    if (self->form == LINE_BYTES) {
        memcpy((uint8_t *)line + self->first, from, count);
    } else if (self->form == LINE_FLOATS) {
        wide_load(from, self->image.shape.dtype, count, (float *)line + self->first);
    } else {
        const int32_t shift = self->form == LINE_FINE ? FINE_BITS : 0;
        self->kernels->widen(from, count, shift, (int16_t *)line + self->first);
    }
    line_fill_margins(self, line);
}

void *line_allocate(arena *memory, size_t items, line_form form) {
    return arena_allocate(memory, items + ROW_ROUNDING, line_item_size(form));
}

bool line_ring_init(line_ring *self, int32_t count, size_t items, line_form form, arena *memory) {
    *self = (line_ring){arena_allocate(memory, 2 * (size_t)count, sizeof(void *)), count, 0};
    for (int32_t index = 0; self->lines && index < count; index++) {
        self->lines[index] = self->lines[count + index] = line_allocate(memory, items, form);
        if (!self->lines[index]) {
            return false;
        }
    }
    return self->lines != NULL;
}

void line_store(float *line, bool clamped, const stoker_image *image, int32_t row) {
    const size_t count = row_items(image);
    if (image->shape.dtype != STOKER_FLOAT32) {
        for (size_t item = 0; item < count; item++) {
            line[item] += 0.5F;
        }
    } else if (clamped) {
        for (size_t item = 0; item < count; item++) {
            line[item] = CLAMP(line[item], 0.0F, 1.0F);
        }
    }
    wide_store(line, count, image->shape.dtype, image_row(image, row));
}

stoker_status window_check(int32_t side, stoker_error *error) {
    if (side % 2 == 0 || side > LARGEST_WINDOW) {
        return FAIL(error, STOKER_INVALID, "a filter's size must be odd and at most %d, not %d",
                    LARGEST_WINDOW, side);
    }
    return STOKER_OK;
}

stoker_status window_draw(const stoker_operation *operation, size_t index, random_stream *random,
                          int32_t *side, stoker_error *error) {
    const int32_t least = operation_integer(operation, index);
    const int32_t most = operation_integer(operation, index + 1);
    RETURN_IF_FAILED(window_check(least, error));
    RETURN_IF_FAILED(window_check(most, error));
    if (least < 3 || least > most) {
        return FAIL(error, STOKER_INVALID, "a filter's size cannot be from %d to %d", least, most);
    }
    *side = least + 2 * random_between(random, 0, (most - least) / 2);
    return STOKER_OK;
}
