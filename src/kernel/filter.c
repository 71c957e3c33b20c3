/* Separable filters in plain C. */
#include "kernel/kernels.h"

enum { COLUMN_BLOCK = 256 };

ALWAYS_INLINE void filter_row(const filter_axis *axis, const uint8_t *from, uint8_t *to,
                              size_t channels) {
    for (size_t x = 0; x < (size_t)axis->count; x++) {
        const int32_t *const weights = axis->weights + x * (size_t)axis->taps;
        const uint8_t *const window = from + (size_t)axis->first[x] * channels;
        const size_t length = (size_t)axis->length[x];
        for (size_t channel = 0; channel < channels; channel++) {
            int32_t sum = FILTER_HALF;
            for (size_t tap = 0; tap < length; tap++) {
                sum += window[tap * channels + channel] * weights[tap];
            }
            to[x * channels + channel] = filtered_level(sum);
        }
    }
}

void filter_horizontal_c(const filter_axis *axis, const stoker_image *from,
                         const stoker_image *to) {
    for (int32_t row = 0; row < from->shape.height; row++) {
        if (from->shape.channels == 3) {
            filter_row(axis, image_row(from, row), image_row(to, row), 3);
        } else {
            filter_row(axis, image_row(from, row), image_row(to, row),
                       (size_t)from->shape.channels);
        }
    }
}

static void filter_columns(const filter_axis *axis, const stoker_image *from, int32_t row,
                           size_t start, size_t count, uint8_t *to) {
    const int32_t *const weights = axis->weights + (size_t)row * (size_t)axis->taps;
    int32_t sums[COLUMN_BLOCK];
    for (size_t x = 0; x < count; x++) {
        sums[x] = FILTER_HALF;
    }
    for (int32_t tap = 0; tap < axis->length[row]; tap++) {
        const uint8_t *const levels = image_row(from, axis->first[row] + tap) + start;
        for (size_t x = 0; x < count; x++) {
            sums[x] += levels[x] * weights[tap];
        }
    }
    for (size_t x = 0; x < count; x++) {
        to[start + x] = filtered_level(sums[x]);
    }
}

void filter_vertical_c(const filter_axis *axis, const stoker_image *from, const stoker_image *to) {
    const size_t row_bytes = shape_row_bytes(to->shape);
    for (int32_t row = 0; row < axis->count; row++) {
        for (size_t start = 0; start < row_bytes; start += COLUMN_BLOCK) {
            const size_t count = MIN(row_bytes - start, COLUMN_BLOCK);
            filter_columns(axis, from, row, start, count, image_row(to, row));
        }
    }
}

static void prepare_nothing(const filter_axis *axis) {
    (void)axis;
}

void filter_init_c(kernels *table) {
    table->filter_prepare = prepare_nothing;
    table->filter_horizontal = filter_horizontal_c;
    table->filter_vertical = filter_vertical_c;
}
