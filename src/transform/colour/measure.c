#include "transform/colour/measure.h"

#include "transform/colour/planes.h"

#include <math.h>

static float wide_item(const stoker_image *image, int32_t row, size_t item) {
    const void *const items = image_row(image, row);
    return image->shape.dtype == STOKER_UINT16 ? (float)((const uint16_t *)items)[item]
                                               : ((const float *)items)[item];
}

static size_t row_items(stoker_shape shape) {
    return (size_t)shape.width * (size_t)shape.channels;
}

double measure_mean(const stoker_image *image) {
    const size_t count = row_items(image->shape);
    double sum = 0;
    for (int32_t row = 0; row < image->shape.height; row++) {
        if (image->shape.dtype == STOKER_UINT8) {
            sum += (double)kernels_get()->colour.sum_levels(image_row(image, row), count);
            continue;
        }
        for (size_t item = 0; item < count; item++) {
            sum += wide_item(image, row, item);
        }
    }
    return sum / ((double)count * image->shape.height);
}

static double sum_byte_luma(const stoker_image *image) {
    const colour_kernels *const kernel = &kernels_get()->colour;
    uint64_t sum = 0;
    strip pixels;
    for (pixels.part = (rectangle){0}; strip_next(&pixels, image);) {
        kernel->luma(&pixels.planes, pixels.spare.levels[0]);
        sum += kernel->sum_levels(pixels.spare.levels[0], pixels.spare.count);
    }
    return (double)sum;
}

static double sum_wide_luma(const stoker_image *image) {
    double sum = 0;
    for (int32_t row = 0; row < image->shape.height; row++) {
        for (size_t item = 0; item < row_items(image->shape); item += 3) {
            sum +=
                colour_luma((colour){{wide_item(image, row, item), wide_item(image, row, item + 1),
                                      wide_item(image, row, item + 2)}});
        }
    }
    return sum;
}

double measure_mean_luma(const stoker_image *image) {
    const stoker_shape shape = image->shape;
    if (shape.channels == 1) {
        return measure_mean(image);
    }
    const double sum = shape.dtype == STOKER_UINT8 ? sum_byte_luma(image) : sum_wide_luma(image);
    return sum / ((double)shape.width * shape.height);
}

static void widen(level_range *range, float lowest, float highest) {
    range->lowest = MIN(lowest, range->lowest);
    range->highest = MAX(highest, range->highest);
}

static stoker_status widen_by_bytes(const stoker_image *image, level_range *ranges,
                                    workspace *space, stoker_error *error) {
    const size_t count = row_items(image->shape);
    const size_t channels = (size_t)image->shape.channels;
    uint8_t *const lowest = arena_allocate(&space->scratch, count, 1);
    uint8_t *const highest = arena_allocate(&space->scratch, count, 1);
    if (!lowest || !highest) {
        return FAIL_NO_MEMORY(error);
    }
    kernels_get()->colour.column_extremes(image, lowest, highest);
    for (size_t pixel = 0; pixel < count; pixel += channels) {
        for (size_t channel = 0; channel < channels; channel++) {
            widen(&ranges[channel], lowest[pixel + channel], highest[pixel + channel]);
        }
    }
    return STOKER_OK;
}

stoker_status measure_ranges(const stoker_image *image, level_range **ranges, workspace *space,
                             stoker_error *error) {
    const size_t channels = (size_t)image->shape.channels;
    *ranges = arena_allocate(&space->scratch, channels, sizeof **ranges);
    if (!*ranges) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t channel = 0; channel < channels; channel++) {
        (*ranges)[channel] = (level_range){INFINITY, -INFINITY};
    }
    if (image->shape.dtype == STOKER_UINT8) {
        return widen_by_bytes(image, *ranges, space, error);
    }
    for (int32_t row = 0; row < image->shape.height; row++) {
        for (size_t pixel = 0; pixel < row_items(image->shape); pixel += channels) {
            for (size_t channel = 0; channel < channels; channel++) {
                const float level = wide_item(image, row, pixel + channel);
                widen(&(*ranges)[channel], level, level);
            }
        }
    }
    return STOKER_OK;
}

/* Neighbours are often equal, and would wait for each other's counts if they shared a table. The
 * number is a multiple of the usual numbers of channels. */
enum { COUNT_TABLES = 12 };

/* At most so many items a call, so that no count overflows. */
#define MOST_COUNTED ((size_t)UINT32_MAX)

static void count_in_turns(const stoker_image *image, uint64_t *counts) {
    /* The padding keeps one level's counts from lying 4 KiB apart, which stalls loads. */
    uint32_t tables[COUNT_TABLES][LEVELS + 8] = {0};
    const size_t count = row_items(image->shape);
    for (int32_t row = 0; row < image->shape.height; row++) {
        const uint8_t *const levels = image_row(image, row);
        size_t item = 0;
        for (; item + COUNT_TABLES <= count; item += COUNT_TABLES) {
#pragma GCC unroll 12
            for (size_t table = 0; table < COUNT_TABLES; table++) {
                tables[table][levels[item + table]]++;
            }
        }
        for (size_t table = 0; item + table < count; table++) {
            tables[table][levels[item + table]]++;
        }
    }
    for (size_t table = 0; table < COUNT_TABLES; table++) {
        uint64_t *const totals = counts + table % (size_t)image->shape.channels * LEVELS;
        for (size_t level = 0; level < LEVELS; level++) {
            totals[level] += tables[table][level];
        }
    }
}

stoker_status measure_histograms(const stoker_image *image, uint64_t **counts, workspace *space,
                                 stoker_error *error) {
    const size_t channels = (size_t)image->shape.channels;
    *counts = arena_allocate(&space->scratch, channels, LEVELS * sizeof **counts);
    if (!*counts) {
        return FAIL_NO_MEMORY(error);
    }
    memset(*counts, 0, channels * LEVELS * sizeof **counts);
    if (COUNT_TABLES % channels == 0 && shape_bytes(image->shape) <= MOST_COUNTED) {
        count_in_turns(image, *counts);
        return STOKER_OK;
    }
    for (int32_t row = 0; row < image->shape.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        const uint8_t *levels = image_row(image, row);
        for (int32_t x = 0; x < image->shape.width; x++) {
            for (size_t channel = 0; channel < channels; channel++) {
                (*counts)[channel * LEVELS + *levels++]++;
            }
        }
    }
    return STOKER_OK;
}
