#include "base/image.h"

#include "base/status.h"

#include <string.h>

stoker_status image_allocate(arena *memory, stoker_shape shape, stoker_image *image,
                             stoker_error *error) {
    size_t row_bytes = 0;
    if (__builtin_mul_overflow((size_t)shape.width, shape_pixel_bytes(shape), &row_bytes)) {
        return FAIL_NO_MEMORY(error);
    }
    *image = image_dense(arena_allocate(memory, (size_t)shape.height, row_bytes), shape);
    return image->pixels ? STOKER_OK : FAIL_NO_MEMORY(error);
}

void image_copy(const stoker_image *from, const stoker_image *to) {
    const size_t row_bytes = shape_row_bytes(from->shape);
    if (from->stride == (ptrdiff_t)row_bytes && to->stride == from->stride) {
        memcpy(to->pixels, from->pixels, shape_bytes(from->shape));
        return;
    }
    for (int32_t row = 0; row < from->shape.height; row++) {
        memcpy(image_row(to, row), image_row(from, row), row_bytes);
    }
}
