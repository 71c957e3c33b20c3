#include "codec/png/filter.h"

#include "base/numbers.h"

enum { LARGEST_PIXEL = 8 };

/* Paeth picks the neighbour nearest to left + above - corner. That is the higher of left and above
 * where the corner is far enough below them, the lower where it is far enough above, and otherwise
 * the corner. On photos the choice is as good as random, so it must not be a branch. */
ALWAYS_INLINE int32_t paeth(int32_t left, int32_t above, int32_t corner) {
    const int32_t low = MIN(left, above);
    const int32_t high = MAX(left, above);
    const int32_t pivot = 3 * corner - above - left;
    const int32_t unless_high = pivot >= high ? low : corner;
    return pivot <= low ? high : unless_high;
}

ALWAYS_INLINE int32_t predict(png_filter filter, int32_t left, int32_t above, int32_t corner) {
    if (filter == PNG_FILTER_SUB) {
        return left;
    }
    return filter == PNG_FILTER_AVERAGE ? (left + above) >> 1 : paeth(left, above, corner);
}

/* With constant arguments each channel's left neighbour stays in a register, and the channels'
 * chains of dependence overlap. */
ALWAYS_INLINE void add_predictions(png_filter filter, const uint8_t *restrict filtered,
                                   const uint8_t *restrict above, uint8_t *restrict row,
                                   size_t size, size_t pixel_bytes) {
    int32_t left[LARGEST_PIXEL] = {0};
    int32_t corner[LARGEST_PIXEL] = {0};
    for (size_t pixel = 0; pixel < size; pixel += pixel_bytes) {
#pragma GCC unroll 8
        for (size_t byte = 0; byte < pixel_bytes; byte++) {
            const size_t place = pixel + byte;
            const int32_t guess = predict(filter, left[byte], above[place], corner[byte]);
            left[byte] = (uint8_t)(filtered[place] + guess);
            corner[byte] = above[place];
            row[place] = (uint8_t)left[byte];
        }
    }
}

ALWAYS_INLINE void for_pixel_size(png_filter filter, const uint8_t *filtered, const uint8_t *above,
                                  uint8_t *row, size_t size, size_t pixel_bytes) {
    switch (pixel_bytes) {
    case 1:
        add_predictions(filter, filtered, above, row, size, 1);
        break;
    case 2:
        add_predictions(filter, filtered, above, row, size, 2);
        break;
    case 3:
        add_predictions(filter, filtered, above, row, size, 3);
        break;
    case 4:
        add_predictions(filter, filtered, above, row, size, 4);
        break;
    case 6:
        add_predictions(filter, filtered, above, row, size, 6);
        break;
    default:
        add_predictions(filter, filtered, above, row, size, LARGEST_PIXEL);
    }
}

static void add_above(const uint8_t *restrict filtered, const uint8_t *restrict above,
                      uint8_t *restrict row, size_t size) {
    for (size_t place = 0; place < size; place++) {
        row[place] = (uint8_t)(filtered[place] + above[place]);
    }
}

void png_unfilter(png_filter filter, const uint8_t *filtered, const uint8_t *above, uint8_t *row,
                  size_t size, size_t pixel_bytes) {
    switch (filter) {
    case PNG_FILTER_SUB:
        for_pixel_size(PNG_FILTER_SUB, filtered, above, row, size, pixel_bytes);
        break;
    case PNG_FILTER_UP:
        add_above(filtered, above, row, size);
        break;
    case PNG_FILTER_AVERAGE:
        for_pixel_size(PNG_FILTER_AVERAGE, filtered, above, row, size, pixel_bytes);
        break;
    case PNG_FILTER_PAETH:
        for_pixel_size(PNG_FILTER_PAETH, filtered, above, row, size, pixel_bytes);
        break;
    default:
        memcpy(row, filtered, size);
    }
}
