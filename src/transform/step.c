#include "transform/step.h"

#include "kernel/wide.h"

rectangle step_whole(const step *self) {
    return shape_rectangle(self->from);
}

rectangle step_neighbourhood(const step *self, int32_t across, int32_t down) {
    const rectangle needed = self->needed;
    const rectangle around = {needed.left - across, needed.top - down, needed.width + 2 * across,
                              needed.height + 2 * down};
    return rectangle_overlap(around, step_whole(self));
}

stoker_status channel_numbers_check(channel_numbers given, stoker_shape shape, const char *what,
                                    stoker_error *error) {
    if (given.count != 1 && given.count != (size_t)shape.channels) {
        return FAIL(error, STOKER_INVALID, "%s has %zu values, but the image has %d channel%s",
                    what, given.count, shape.channels, shape.channels == 1 ? "" : "s");
    }
    return STOKER_OK;
}

stoker_status image_of_colour(channel_numbers colour, stoker_shape shape, arena *memory,
                              stoker_image *image, stoker_error *error) {
    RETURN_IF_FAILED(image_allocate(memory, shape_resized(shape, shape.width, 1), image, error));
    uint8_t *const row = image->pixels;
    for (int32_t channel = 0; channel < shape.channels; channel++) {
        const float level = (float)channel_number(colour, channel);
        wide_store(&level, 1, shape.dtype, row + (size_t)channel * dtype_size(shape.dtype));
    }
    const size_t row_bytes = shape_row_bytes(shape);
    for (size_t done = shape_pixel_bytes(shape); done < row_bytes; done *= 2) {
        memcpy(row + done, row, MIN(done, row_bytes - done));
    }
    *image = (stoker_image){row, 0, shape};
    return STOKER_OK;
}
