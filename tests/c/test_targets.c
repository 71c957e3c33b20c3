/* A mask, boxes and keypoints follow two views of an image, through the C API alone. */
#include "stoker.h"

#include "base/numbers.h"
#include "check.h"

#include <math.h>
#include <stdatomic.h>

enum {
    SAMPLES = 40,
    HEIGHT = 24,
    WIDTH = 36,
    SIDE = 16,
    CLASS = 7,
    RED = 200,
    PATIENCE_MS = 60000
};
enum { LEFT = 3, TOP = 5, RIGHT = 14, BOTTOM = 12, MISFIT = 11 };
/* Each view is followed by its targets. */
enum { PIXELS, MASK, BOXES, KEYPOINTS, A_VIEW, FIELDS = 2 * A_VIEW };

static uint8_t image[HEIGHT][WIDTH][3];
static uint8_t mask[HEIGHT][WIDTH];
static float boxes[SAMPLES][4];
static float corners[SAMPLES][3];
static uint64_t ends[SAMPLES];
static int32_t sides[SAMPLES][2];

/* The second view makes the first one's draws in other places. */
static const stoker_operation operations[] = {
    {.name = "random_crop",
     .arguments = (const double[]){SIDE, SIDE, 0, 0, 0, 0, 0, 0, 0},
     .argument_count = 9,
     .place = 0},
    {.name = "horizontal_flip",
     .arguments = (const double[]){0.5},
     .argument_count = 1,
     .place = 1},
};

static void generate_samples(void) {
    for (int y = TOP; y < BOTTOM; y++) {
        for (int x = LEFT; x < RIGHT; x++) {
            image[y][x][0] = RED;
            mask[y][x] = CLASS;
        }
    }
    image[TOP][LEFT][1] = 1;
    for (size_t sample = 0; sample < SAMPLES; sample++) {
        memcpy(boxes[sample], (const float[]){LEFT, TOP, RIGHT, BOTTOM}, sizeof *boxes);
        memcpy(corners[sample], (const float[]){LEFT, TOP, 2}, sizeof *corners);
        ends[sample] = sample + 1;
        sides[sample][0] = HEIGHT;
        sides[sample][1] = sample == MISFIT ? 2 * WIDTH : WIDTH;
    }
}

/* Every sample has the same pixels. */
static stoker_column repeated(const void *pixels, int64_t channels) {
    const stoker_array array = {.data = pixels,
                                .item_size = 1,
                                .axes = 4,
                                .extents = {SAMPLES, HEIGHT, WIDTH, channels},
                                .strides = {0, WIDTH * channels, channels, 1}};
    return (stoker_column){STOKER_COLUMN_ARRAY, SAMPLES, .array = array};
}

static stoker_column one_row_each(const void *rows, int32_t width) {
    return (stoker_column){STOKER_COLUMN_ROWS, SAMPLES,
                           .rows = {rows, ends, {0, width, 1, STOKER_FLOAT32}}};
}

static void add_view(size_t first, stoker_operation *steps, stoker_field *fields,
                     stoker_column *columns) {
    const stoker_decode_options unchanged = {.mode = STOKER_MODE_UNCHANGED};
    for (size_t index = 0; index < COUNT_OF(operations); index++) {
        steps[index] = operations[index];
        steps[index].place += first;
    }
    fields += first;
    fields[PIXELS] = (stoker_field){.kind = first ? STOKER_FIELD_VIEW : STOKER_FIELD_IMAGE,
                                    .recipe = {.decode = unchanged,
                                               .operations = steps,
                                               .operation_count = COUNT_OF(operations)}};
    fields[MASK] =
        (stoker_field){STOKER_FIELD_MASK, .recipe = {.decode = unchanged}, .leader = first};
    fields[BOXES] = (stoker_field){STOKER_FIELD_BOXES, .leader = first};
    fields[KEYPOINTS] = (stoker_field){STOKER_FIELD_KEYPOINTS, .leader = first};
    columns += first;
    columns[PIXELS] = first ? (stoker_column){0} : repeated(image, 3);
    columns[MASK] = repeated(mask, 1);
    columns[BOXES] = one_row_each(boxes, 4);
    columns[KEYPOINTS] = one_row_each(corners, 3);
}

/* Returns the checksum of the view's pixels. A dropped box is NaN, and so holds none. */
static uint64_t check_view(stoker_batch *batch, size_t first, size_t slot) {
    stoker_buffer *buffers[A_VIEW];
    for (size_t field = 0; field < A_VIEW; field++) {
        buffers[field] = stoker_batch_take_value(batch, first + field, slot).buffer;
        CHECK(buffers[field]);
    }
    const uint8_t *const pixels = stoker_buffer_data(buffers[PIXELS]);
    const float *const box = (const float *)stoker_buffer_data(buffers[BOXES]);
    const float *const corner = (const float *)stoker_buffer_data(buffers[KEYPOINTS]);
    bool any_inside = false;
    bool corner_shown = false;
    for (size_t place = 0; place < (size_t)SIDE * SIDE; place++) {
        const size_t row = place / SIDE;
        const float x = (float)(place % SIDE);
        const float y = (float)row;
        const bool inside = x >= box[0] && y >= box[1] && x < box[2] && y < box[3];
        CHECK(pixels[3 * place] == (inside ? RED : 0));
        CHECK(stoker_buffer_data(buffers[MASK])[place] == (inside ? CLASS : 0));
        CHECK(pixels[3 * place + 1] == (x == corner[0] && y == corner[1]));
        any_inside |= inside;
        corner_shown |= pixels[3 * place + 1];
    }
    CHECK(any_inside == !isnan(box[0]) && corner_shown == (corner[2] != 0));
    const uint64_t sum = stoker_checksum((stoker_bytes){pixels, (size_t)SIDE * SIDE * 3}, 0);
    for (size_t field = 0; field < A_VIEW; field++) {
        stoker_buffer_release(buffers[field]);
    }
    return sum;
}

static void check_batch(stoker_engine *engine) {
    const stoker_order order = {.samples = SAMPLES, .seed = 1};
    stoker_item items[SAMPLES];
    for (size_t slot = 0; slot < SAMPLES; slot++) {
        items[slot] = stoker_order_item(&order, slot);
    }
    stoker_batch *batch = NULL;
    stoker_error error;
    CHECK(stoker_engine_submit(engine, items, SAMPLES, false, &batch, &error) == STOKER_OK);
    CHECK(stoker_batch_wait(batch, PATIENCE_MS));
    size_t unlike = 0;
    for (size_t slot = 0; slot < SAMPLES; slot++) {
        size_t field = 0;
        const stoker_status status = stoker_batch_status(batch, slot, &field, &error);
        CHECK(status == (slot == MISFIT ? STOKER_BAD_SAMPLE : STOKER_OK));
        if (status == STOKER_OK) {
            unlike += check_view(batch, 0, slot) != check_view(batch, A_VIEW, slot);
        }
    }
    CHECK(unlike > SAMPLES / 2);
    stoker_batch_release(batch);
}

static stoker_status parse_box(void *context, stoker_hook_call *call, stoker_error *error) {
    atomic_fetch_add((atomic_size_t *)context, 1);
    const stoker_image row = {
        (uint8_t *)call->encoded.data, sizeof *boxes, {1, 4, 1, STOKER_FLOAT32}};
    return stoker_hook_reply(call, &row, false, error);
}

/* Views of a file share one decode, and so are each planned twice. */
static void check_boxes_are_parsed_once(stoker_engine_options options, stoker_field *fields,
                                        stoker_column *columns) {
    const stoker_strided_image pixels = {
        image[0][0], {HEIGHT, WIDTH, 3, STOKER_UINT8}, sizeof *image, 3, 1};
    stoker_buffer *file = NULL;
    stoker_error error;
    CHECK(stoker_encode(&pixels, 1, &(stoker_encode_options){0}, &file, &error) == STOKER_OK);
    stoker_bytes files[SAMPLES];
    for (size_t sample = 0; sample < SAMPLES; sample++) {
        files[sample] = (stoker_bytes){stoker_buffer_data(file), stoker_buffer_size(file)};
    }
    columns[PIXELS].kind = STOKER_COLUMN_VALUES;
    columns[PIXELS].values = (stoker_values){files, NULL};
    fields[BOXES].target.parsed = fields[A_VIEW + BOXES].target.parsed = true;
    atomic_size_t parsed = 0;
    options.hook = (stoker_hook){parse_box, &parsed};
    stoker_engine *engine = NULL;
    CHECK(stoker_engine_create(&options, &engine, &error) == STOKER_OK);
    check_batch(engine);
    CHECK(parsed == (size_t)2 * (SAMPLES - 1));
    stoker_engine_destroy(engine);
    stoker_buffer_release(file);
}

static void check_empty_image_is_refused(stoker_shape shape) {
    const stoker_operation crop = {"random_resized_crop",
                                   (const double[]){SIDE, SIDE, 0.1, 1, 0.5, 2, 1}, 7, .place = 0};
    const stoker_field field = {STOKER_FIELD_IMAGE,
                                .recipe = {.operations = &crop, .operation_count = 1}};
    const stoker_column column = {STOKER_COLUMN_VALUES, 1,
                                  .values = {&(stoker_bytes){image[0][0], 0}, &shape}};
    const stoker_engine_options options = {&field, 1, &column, .source_count = 1};
    stoker_engine *engine = NULL;
    stoker_batch *batch = NULL;
    stoker_error error;
    size_t failed = 0;
    CHECK(stoker_engine_create(&options, &engine, &error) == STOKER_OK);
    CHECK(stoker_engine_submit(engine, &(stoker_item){0}, 1, false, &batch, &error) == STOKER_OK);
    CHECK(stoker_batch_wait(batch, PATIENCE_MS));
    CHECK(stoker_batch_status(batch, 0, &failed, &error) == STOKER_BAD_SAMPLE);
    CHECK(strstr(error.message, "no pixels"));
    stoker_batch_release(batch);
    stoker_engine_destroy(engine);
}

int main(void) {
    stoker_operation steps[2][COUNT_OF(operations)];
    stoker_field fields[FIELDS];
    stoker_column columns[FIELDS];
    generate_samples();
    add_view(0, steps[0], fields, columns);
    add_view(A_VIEW, steps[1], fields, columns);
    columns[PIXELS].annotated_sides = sides[0];
    const stoker_engine_options options = {fields, FIELDS, columns, .source_count = 1,
                                           .threads = 3};
    stoker_engine *engine = NULL;
    stoker_error error;
    CHECK(stoker_engine_create(&options, &engine, &error) == STOKER_OK);
    check_batch(engine);
    stoker_engine_destroy(engine);
    check_boxes_are_parsed_once(options, fields, columns);

    fields[MASK].leader = BOXES;
    CHECK(stoker_engine_create(&options, &engine, &error) == STOKER_INVALID);

    check_empty_image_is_refused((stoker_shape){0, WIDTH, 3, STOKER_UINT8});
    check_empty_image_is_refused((stoker_shape){HEIGHT, 0, 3, STOKER_UINT8});
    return 0;
}
