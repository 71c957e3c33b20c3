#include "codec/strided.h"

ALWAYS_INLINE void gather(const stoker_strided_image *image, const uint8_t *from, uint8_t *to,
                          size_t item_size) {
    const size_t pixel_bytes = shape_pixel_bytes(image->shape);
    const ptrdiff_t pixel_stride = image->pixel_stride;
    const int32_t width = image->shape.width;
    for (int32_t channel = 0; channel < image->shape.channels; channel++) {
        const uint8_t *const source = from + channel * image->channel_stride;
        uint8_t *const target = to + (size_t)channel * item_size;
        for (int32_t x = 0; x < width; x++) {
            memcpy(target + (size_t)x * pixel_bytes, source + x * pixel_stride, item_size);
        }
    }
}

void strided_copy_row(const stoker_strided_image *image, int32_t row, uint8_t *to) {
    const stoker_shape shape = image->shape;
    const uint8_t *const from = image->pixels + row * image->row_stride;
    const bool dense_pixels =
        shape.channels == 1 || image->channel_stride == (ptrdiff_t)dtype_size(shape.dtype);
    if (dense_pixels && image->pixel_stride == (ptrdiff_t)shape_pixel_bytes(shape)) {
        memcpy(to, from, shape_row_bytes(shape));
    } else if (shape.dtype == STOKER_UINT8) {
        gather(image, from, to, sizeof(uint8_t));
    } else {
        gather(image, from, to, sizeof(uint16_t));
    }
}
