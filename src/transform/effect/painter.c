#include "transform/effect/painter.h"

enum { MOST_PIXELS = 1 << 28 };

stoker_status painter_start(painter *self, rectangle part, stoker_image *image, workspace *space,
                            stoker_error *error) {
    const stoker_image from = *image;
    RETURN_IF_FAILED(image_allocate(&space->scratch, from.shape, image, error));
    image_copy(&from, image);
    *self = (painter){*image, part, shape_pixel_bytes(from.shape)};
    return STOKER_OK;
}

stoker_status require_bounded_height(stoker_shape shape, const char *name, stoker_error *error) {
    if (shape.height > MOST_HEIGHT) {
        return FAIL(error, STOKER_BAD_SAMPLE, "%s takes up to %d rows, not %d", name, MOST_HEIGHT,
                    shape.height);
    }
    return STOKER_OK;
}

stoker_status require_bounded_area(stoker_shape shape, const char *name, stoker_error *error) {
    if ((int64_t)shape.width * shape.height > MOST_PIXELS) {
        return FAIL(error, STOKER_BAD_SAMPLE, "%s takes up to %d pixels, not %dx%d", name,
                    MOST_PIXELS, shape.width, shape.height);
    }
    return STOKER_OK;
}
