#include "codec/png/predict.h"

#include "base/status.h"
#include "codec/png/filter.h"
#include "codec/strided.h"

#include <stdlib.h>

/* The zeros before a row stand for the pixel to the left of its first. */
enum { MARGIN = 16 };

/* The cost of this many residuals fits 32 bits, in which it is summed fastest. */
enum { COST_RUN = 1 << 20 };

/* A row and the one above it, each after a margin. */
typedef struct row_pair {
    uint8_t *row;
    uint8_t *above;
    size_t size;
    size_t pixel_bytes;
} row_pair;

/* As in filter.c, but in 16 bits: here all pixels are known, so a vector takes many at once. */
ALWAYS_INLINE uint8_t paeth(int16_t left, int16_t above, int16_t corner) {
    const int16_t low = (int16_t)MIN(left, above);
    const int16_t high = (int16_t)MAX(left, above);
    const int16_t pivot = (int16_t)(3 * corner - above - left);
    const int16_t unless_high = (int16_t)(pivot >= high ? low : corner);
    return (uint8_t)(pivot <= low ? high : unless_high);
}

/* The residuals of filter f go to `residuals + f * size`. */
static void apply_all(const uint8_t *restrict row, const uint8_t *restrict above, size_t size,
                      size_t pixel_bytes, uint8_t *restrict residuals) {
    const uint8_t *const left = row - pixel_bytes;
    const uint8_t *const corner = above - pixel_bytes;
    memcpy(residuals + PNG_FILTER_NONE * size, row, size);
    for (size_t place = 0; place < size; place++) {
        residuals[PNG_FILTER_SUB * size + place] = (uint8_t)(row[place] - left[place]);
    }
    for (size_t place = 0; place < size; place++) {
        residuals[PNG_FILTER_UP * size + place] = (uint8_t)(row[place] - above[place]);
    }
    for (size_t place = 0; place < size; place++) {
        residuals[PNG_FILTER_AVERAGE * size + place] =
            (uint8_t)(row[place] - ((left[place] + above[place]) >> 1));
    }
    for (size_t place = 0; place < size; place++) {
        residuals[PNG_FILTER_PAETH * size + place] =
            (uint8_t)(row[place] - paeth(left[place], above[place], corner[place]));
    }
}

/* The sum of the residuals' distances from zero, which the PNG standard suggests minimising. It
 * is written as a sum of absolute differences, for which there is an instruction. */
static uint64_t cost(const uint8_t *residuals, size_t size) {
    uint64_t total = 0;
    for (size_t start = 0; start < size; start += COST_RUN) {
        const size_t end = MIN(size, start + COST_RUN);
        int32_t sum = 0;
        for (size_t place = start; place < end; place++) {
            sum += abs((uint8_t)(residuals[place] ^ 0x80) - 0x80);
        }
        total += (uint64_t)sum;
    }
    return total;
}

static void write_cheapest(row_pair pair, uint8_t *residuals, uint8_t *to) {
    apply_all(pair.row, pair.above, pair.size, pair.pixel_bytes, residuals);
    size_t best = PNG_FILTER_NONE;
    uint64_t least = UINT64_MAX;
    for (size_t filter = 0; filter < PNG_FILTER_COUNT; filter++) {
        const uint64_t sum = cost(residuals + filter * pair.size, pair.size);
        best = sum < least ? filter : best;
        least = MIN(sum, least);
    }
    to[0] = (uint8_t)best;
    memcpy(to + 1, residuals + best * pair.size, pair.size);
}

static void make_big_endian(uint8_t *row, size_t size) {
    for (size_t place = 0; place < size; place += sizeof(uint16_t)) {
        uint16_t level = 0;
        memcpy(&level, row + place, sizeof level);
        row[place] = (uint8_t)(level >> 8);
        row[place + 1] = (uint8_t)level;
    }
}

stoker_status png_predict(const stoker_strided_image *image, arena *memory, stoker_bytes *rows,
                          stoker_error *error) {
    const stoker_shape shape = image->shape;
    const size_t size = shape_row_bytes(shape);
    uint8_t *const predicted = arena_allocate(memory, (size_t)shape.height, 1 + size);
    uint8_t *const residuals = arena_allocate(memory, PNG_FILTER_COUNT, size);
    uint8_t *const both = arena_allocate(memory, 2, MARGIN + size);
    if (!predicted || !residuals || !both) {
        return FAIL_NO_MEMORY(error);
    }
    memset(both, 0, 2 * (MARGIN + size));
    row_pair pair = {both + MARGIN, both + MARGIN + size + MARGIN, size, shape_pixel_bytes(shape)};
    for (int32_t row = 0; row < shape.height; row++) {
        strided_copy_row(image, row, pair.row);
        if (shape.dtype == STOKER_UINT16) {
            make_big_endian(pair.row, size);
        }
        write_cheapest(pair, residuals, predicted + (size_t)row * (1 + size));
        pair = (row_pair){pair.above, pair.row, size, pair.pixel_bytes};
    }
    *rows = (stoker_bytes){predicted, (size_t)shape.height * (1 + size)};
    return STOKER_OK;
}
