#include "kernel/kernels.h"

/* Columns are taken in bands, so that the lines that a band reads stay in the cache. */
enum { BAND = 256 };

/* Moving `moved` bytes spoils the next pixel, which is written next; so the last row and column
 * of the output move only their own. */
ALWAYS_INLINE void transpose_pixels(stoker_image from, stoker_image to, size_t size, size_t moved) {
    for (int32_t start = 0; start < to.shape.width; start += BAND) {
        const int32_t end = MIN(start + BAND, to.shape.width);
        for (int32_t row = 0; row < to.shape.height; row++) {
            const uint8_t *const column = from.pixels + (size_t)row * size;
            uint8_t *const target = image_row(&to, row);
            const int32_t roomy = row + 1 < to.shape.height ? end - 1 : start;
#pragma GCC unroll 8
            for (ptrdiff_t x = start; x < roomy; x++) {
                memcpy(target + (size_t)x * size, column + x * from.stride, moved);
            }
            for (ptrdiff_t x = roomy; x < end; x++) {
                memcpy(target + (size_t)x * size, column + x * from.stride, size);
            }
        }
    }
}

static void transpose(const stoker_image *from, const stoker_image *to) {
    const size_t size = shape_pixel_bytes(from->shape);
    if (size == 1) {
        transpose_pixels(*from, *to, 1, 1);
    } else if (size == 3) {
        transpose_pixels(*from, *to, 3, 4);
    } else if (size == 4) {
        transpose_pixels(*from, *to, 4, 4);
    } else if (size == 12) {
        transpose_pixels(*from, *to, 12, 16);
    } else {
        transpose_pixels(*from, *to, size, size);
    }
}

void LEVEL_NAME(transpose_init)(kernels *table) {
    table->warp.transpose = transpose;
}
