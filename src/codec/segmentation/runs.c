/* COCO's run-length codes, which count down each column in turn. */
#include "codec/segmentation/silhouette.h"

enum { WORD = sizeof(uint32_t), SIDES_BYTES = 2 * WORD };

/* In the compressed form a number is a few characters, each with its next five bits. */
enum { FIRST_CHARACTER = '0', DIGIT_BITS = 5, NEGATIVE = 16, CONTINUED = 32, MOST_BITS = 35 };
/* Later runs are stored as their difference from the run before last. */
enum { WHOLE_RUNS = 3 };

/* Leaves the shape without its sides. */
static stoker_status take_sides(stoker_bytes *shape, stoker_shape image, stoker_error *error) {
    if (shape->size < SIDES_BYTES) {
        return FAIL(error, STOKER_BAD_SAMPLE, "a run-length mask has no size");
    }
    const uint32_t height = load_le32(shape->data);
    const uint32_t width = load_le32(shape->data + WORD);
    if (height != (uint32_t)image.height || width != (uint32_t)image.width) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "a run-length mask has the size %ux%u (height x width), but its image %dx%d",
                    height, width, image.height, image.width);
    }
    *shape = (stoker_bytes){shape->data + SIDES_BYTES, shape->size - SIDES_BYTES};
    return STOKER_OK;
}

/* Of the pixels from `first` to `last`, both inside the image. */
static rectangle run_bounds(uint64_t first, uint64_t last, int32_t height) {
    const int32_t left = (int32_t)(first / (uint64_t)height);
    const int32_t width = (int32_t)(last / (uint64_t)height) + 1 - left;
    if (width > 1) {
        return (rectangle){left, 0, width, height};
    }
    return (rectangle){left, (int32_t)(first % (uint64_t)height), 1, (int32_t)(last - first) + 1};
}

static stoker_status measure_runs(stoker_bytes runs, stoker_shape image, rectangle *bounds,
                                  stoker_error *error) {
    const uint64_t pixels = (uint64_t)image.height * (uint64_t)image.width;
    uint64_t end = 0;
    *bounds = (rectangle){0};
    for (size_t index = 0; index < runs.size / WORD && end <= pixels; index++) {
        const uint64_t start = end;
        end += load_le32(runs.data + index * WORD);
        if (index % 2 && start < end && end <= pixels) {
            const rectangle run = run_bounds(start, end - 1, image.height);
            *bounds = bounds->width ? rectangle_around(*bounds, run) : run;
        }
    }
    if (end != pixels) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "a run-length mask's counts do not add up to its %dx%d pixels", image.height,
                    image.width);
    }
    return STOKER_OK;
}

static stoker_status measure_plain(stoker_bytes *shape, stoker_shape image, rectangle *bounds,
                                   workspace *space, stoker_error *error) {
    (void)space;
    RETURN_IF_FAILED(take_sides(shape, image, error));
    return measure_runs(*shape, image, bounds, error);
}

/* False if the text has no whole number at its start, which is taken off. */
static bool take_number(stoker_bytes *text, int64_t *number) {
    *number = 0;
    for (int bits = 0; bits < MOST_BITS && text->size > 0; bits += DIGIT_BITS) {
        const int digit = *text->data - FIRST_CHARACTER;
        *text = (stoker_bytes){text->data + 1, text->size - 1};
        if (digit < 0 || digit >= 2 * CONTINUED) {
            return false;
        }
        const int64_t unit = INT64_C(1) << bits;
        if (digit < CONTINUED) {
            *number += (digit < NEGATIVE ? digit : digit - CONTINUED) * unit;
            return true;
        }
        *number += (digit - CONTINUED) * unit;
    }
    return false;
}

static stoker_status measure_compressed(stoker_bytes *shape, stoker_shape image, rectangle *bounds,
                                        workspace *space, stoker_error *error) {
    RETURN_IF_FAILED(take_sides(shape, image, error));
    uint32_t *const runs = arena_allocate(&space->scratch, shape->size + 1, WORD);
    if (!runs) {
        return FAIL_NO_MEMORY(error);
    }
    size_t count = 0;
    for (stoker_bytes text = *shape; text.size > 0; count++) {
        int64_t length = 0;
        const bool whole = take_number(&text, &length);
        length += count < WHOLE_RUNS ? 0 : runs[count - 2];
        if (!whole || length < 0 || length > UINT32_MAX) {
            return FAIL(error, STOKER_BAD_SAMPLE,
                        "a run-length mask's counts are not text that pycocotools wrote");
        }
        runs[count] = (uint32_t)length;
    }
    *shape = (stoker_bytes){(const uint8_t *)runs, count * WORD};
    return measure_runs(*shape, image, bounds, error);
}

static stoker_status trace(stoker_bytes runs, stoker_shape image, const silhouette *marks,
                           const workspace *space, stoker_error *error) {
    const int64_t right = marks->area.left + marks->area.width;
    int64_t start = 0;
    for (size_t index = 1; index < runs.size / WORD; index += 2) {
        start += load_le32(runs.data + (index - 1) * WORD);
        const int64_t end = start + load_le32(runs.data + index * WORD);
        int64_t column = MAX(start / image.height, marks->area.left);
        for (; column < right && column * image.height < end; column++) {
            silhouette_cross(marks, column, start - column * image.height);
            silhouette_cross(marks, column, end - column * image.height);
        }
        start = end;
    }
    return workspace_check(space, error);
}

const tracer runs_tracer = {measure_plain, trace};
const tracer compressed_runs_tracer = {measure_compressed, trace};
