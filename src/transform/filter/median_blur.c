/* The median of a square, channel by channel. Edges are repeated. */
#include "transform/filter/lines.h"

static stoker_status by_network(line_reader *reader, int32_t side, const stoker_image *image,
                                workspace *space, stoker_error *error) {
    const size_t count = row_items(image);
    const int32_t height = image->shape.height;
    uint8_t *const line = line_allocate(&space->scratch, reader->items, LINE_BYTES);
    uint8_t *const lower = line_allocate(&space->scratch, count, LINE_BYTES);
    line_ring sorted;
    if (!line || !lower ||
        !line_ring_init(&sorted, side + 1, ROUND_UP(count, ROW_ROUNDING) * (size_t)side, LINE_BYTES,
                        &space->scratch)) {
        return FAIL_NO_MEMORY(error);
    }
    for (int32_t row = 1 - side; row < height; row += 2) {
        RETURN_IF_FAILED(workspace_check(space, error));
        for (int32_t each = row; each < row + 2; each++) {
            uint8_t *const newest = line_ring_advance(&sorted);
            if (each < height) {
                line_read(reader, line);
            }
            reader->kernels->sort_across(line, reader->channels, side, count, newest);
        }
        if (row >= 0) {
            reader->kernels->select_down(line_ring_window(&sorted), side, count,
                                         image_row(image, row), lower);
        }
        if (row >= 0 && row + 1 < height) {
            memcpy(image_row(image, row + 1), lower, count);
        }
    }
    return STOKER_OK;
}

static stoker_status by_counting(line_reader *reader, int32_t side, const stoker_image *image,
                                 workspace *space, stoker_error *error) {
    uint8_t *const columns = arena_allocate(&space->scratch, reader->items, RANK_LEVELS);
    line_ring lines;
    if (!columns || !line_ring_init(&lines, side + 1, reader->items, LINE_BYTES, &space->scratch)) {
        return FAIL_NO_MEMORY(error);
    }
    memset(columns, 0, reader->items * RANK_LEVELS);
    for (int32_t row = 1 - side; row < image->shape.height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        uint8_t *const entering = line_ring_advance(&lines);
        line_read(reader, entering);
        const uint8_t *const leaving = row > 0 ? *line_ring_window(&lines) : NULL;
        reader->kernels->rank_columns(entering, leaving, reader->items, columns);
        for (size_t channel = 0; row >= 0 && channel < reader->channels; channel++) {
            reader->kernels->rank_windows(columns + channel * RANK_LEVELS, reader->channels, side,
                                          (size_t)image->shape.width,
                                          image_row(image, row) + channel);
        }
    }
    return STOKER_OK;
}

/* Hoare's selection. Each scan stops at an item that is not less, or not greater, so at NaN too. */
static float select_median(float *items, int32_t count) {
    const int32_t middle = count / 2;
    for (int32_t first = 0, last = count - 1; first < last;) {
        const float pivot = items[middle];
        int32_t low = first;
        int32_t high = last;
        while (low <= high) {
            while (items[low] < pivot) {
                low++;
            }
            while (pivot < items[high]) {
                high--;
            }
            if (low <= high) {
                const float moved = items[low];
                items[low++] = items[high];
                items[high--] = moved;
            }
        }
        first = high < middle ? low : first;
        last = middle < low ? high : last;
    }
    return items[middle];
}

static float median_at(const void *const *lines, size_t item, size_t channels, int32_t side,
                       float *window) {
    for (int32_t y = 0; y < side; y++) {
        for (int32_t x = 0; x < side; x++) {
            window[y * side + x] = ((const float *)lines[y])[item + (size_t)x * channels];
        }
    }
    return select_median(window, side * side);
}

static stoker_status by_selection(line_reader *reader, int32_t side, const stoker_image *image,
                                  workspace *space, stoker_error *error) {
    float *const window = line_allocate(&space->scratch, (size_t)side * (size_t)side, LINE_FLOATS);
    float *const medians = line_allocate(&space->scratch, row_items(image), LINE_FLOATS);
    line_ring lines;
    if (!window || !medians ||
        !line_ring_init(&lines, side, reader->items, LINE_FLOATS, &space->scratch)) {
        return FAIL_NO_MEMORY(error);
    }
    for (int32_t row = 1 - side; row < image->shape.height; row++) {
        line_read(reader, line_ring_advance(&lines));
        if (row < 0) {
            continue;
        }
        for (size_t item = 0; item < row_items(image); item++) {
            RETURN_IF_FAILED(workspace_check(space, error));
            medians[item] =
                median_at(line_ring_window(&lines), item, reader->channels, side, window);
        }
        line_store(medians, false, image, row);
    }
    return STOKER_OK;
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const int32_t side = 2 * ((const reach *)self->parameters)->across + 1;
    const line_form form = self->to.dtype == STOKER_UINT8 ? LINE_BYTES : LINE_FLOATS;
    line_reader reader;
    RETURN_IF_FAILED(filter_begin(self, given, form, image, &reader, space, error));
    if (form == LINE_FLOATS) {
        return by_selection(&reader, side, image, space, error);
    }
    return side <= LARGEST_MEDIAN_NETWORK ? by_network(&reader, side, image, space, error)
                                          : by_counting(&reader, side, image, space, error);
}

static const step_type median_step = {.map_back = filter_map_back, .apply = apply, .tiled = true};

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    int32_t side;
    RETURN_IF_FAILED(window_draw(operation, 0, random, &side, error));
    const reach around = {side / 2, side / 2, PAD_EDGE};
    return plan_append_with(drawn, &median_step, drawn->shape, &around, sizeof around, error);
}

/* The least and the most side of the window. */
const operation_type median_blur_operation = {"median_blur", "ss", draw};
