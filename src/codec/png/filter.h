/* Undoing the prediction that PNG applies to each row. */
#ifndef STOKER_CODEC_PNG_FILTER_H
#define STOKER_CODEC_PNG_FILTER_H

#include <stddef.h>
#include <stdint.h>

typedef enum png_filter {
    PNG_FILTER_NONE,
    PNG_FILTER_SUB,
    PNG_FILTER_UP,
    PNG_FILTER_AVERAGE,
    PNG_FILTER_PAETH,
    PNG_FILTER_COUNT,
} png_filter;

/* The three rows do not overlap. `size` is a multiple of `pixel_bytes`: 1, 2, 3, 4, 6 or 8. */
void png_unfilter(png_filter filter, const uint8_t *filtered, const uint8_t *above, uint8_t *row,
                  size_t size, size_t pixel_bytes);

#endif
