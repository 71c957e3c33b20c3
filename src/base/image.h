/* Shapes, rectangles and views of images. */
#ifndef STOKER_BASE_IMAGE_H
#define STOKER_BASE_IMAGE_H

#include "base/arena.h"
#include "base/numbers.h"
#include "stoker.h"

typedef struct rectangle {
    int32_t left;
    int32_t top;
    int32_t width;
    int32_t height;
} rectangle;

/* Where they do not meet, its width or its height is 0 or less. */
static inline rectangle rectangle_overlap(rectangle a, rectangle b) {
    const int32_t left = MAX(a.left, b.left);
    const int32_t top = MAX(a.top, b.top);
    return (rectangle){left, top, MIN(a.left + a.width, b.left + b.width) - left,
                       MIN(a.top + a.height, b.top + b.height) - top};
}

static inline rectangle rectangle_around(rectangle a, rectangle b) {
    const int32_t left = MIN(a.left, b.left);
    const int32_t top = MIN(a.top, b.top);
    return (rectangle){left, top, MAX(a.left + a.width, b.left + b.width) - left,
                       MAX(a.top + a.height, b.top + b.height) - top};
}

/* The part, counted from the corner of the whole. */
static inline rectangle rectangle_within(rectangle part, rectangle whole) {
    return (rectangle){part.left - whole.left, part.top - whole.top, part.width, part.height};
}

/* Takes an image in strips, from the top down. `top` counts from the first row asked for, and a
 * strip is valid only during the call. */
typedef struct row_sink {
    stoker_status (*push)(struct row_sink *sink, const stoker_image *strip, int32_t top,
                          stoker_error *error);
} row_sink;

static inline size_t dtype_size(stoker_dtype dtype) {
    if (dtype == STOKER_UINT8) {
        return 1;
    }
    return dtype == STOKER_FLOAT32 || dtype == STOKER_INT32 ? 4 : 2;
}

/* The level of white. */
static inline double dtype_white(stoker_dtype dtype) {
    if (dtype == STOKER_UINT8) {
        return UINT8_MAX;
    }
    return dtype == STOKER_UINT16 ? UINT16_MAX : 1;
}

static inline size_t shape_pixel_bytes(stoker_shape shape) {
    return (size_t)shape.channels * dtype_size(shape.dtype);
}

static inline size_t shape_row_bytes(stoker_shape shape) {
    return (size_t)shape.width * shape_pixel_bytes(shape);
}

static inline size_t shape_bytes(stoker_shape shape) {
    return (size_t)shape.height * shape_row_bytes(shape);
}

static inline bool shape_equal(stoker_shape a, stoker_shape b) {
    return a.height == b.height && a.width == b.width && a.channels == b.channels &&
           a.dtype == b.dtype;
}

static inline rectangle shape_rectangle(stoker_shape shape) {
    return (rectangle){0, 0, shape.width, shape.height};
}

static inline stoker_shape shape_resized(stoker_shape shape, int32_t width, int32_t height) {
    return (stoker_shape){height, width, shape.channels, shape.dtype};
}

static inline uint8_t *image_row(const stoker_image *image, int32_t row) {
    return image->pixels + row * image->stride;
}

/* Views pixels whose rows follow each other without a gap. */
static inline stoker_image image_dense(const void *pixels, stoker_shape shape) {
    return (stoker_image){(uint8_t *)pixels, (ptrdiff_t)shape_row_bytes(shape), shape};
}

static inline stoker_image image_view(const stoker_image *image, rectangle part) {
    uint8_t *const corner =
        image_row(image, part.top) + (size_t)part.left * shape_pixel_bytes(image->shape);
    return (stoker_image){corner, image->stride,
                          shape_resized(image->shape, part.width, part.height)};
}

/* Views `count` whole rows. */
static inline stoker_image image_rows(const stoker_image *image, int32_t top, int32_t count) {
    return image_view(image, (rectangle){0, top, image->shape.width, count});
}

/* Makes a dense image in the arena, with undefined pixels. */
stoker_status image_allocate(arena *memory, stoker_shape shape, stoker_image *image,
                             stoker_error *error);

/* The two have one shape and do not overlap. */
void image_copy(const stoker_image *from, const stoker_image *to);

#endif
