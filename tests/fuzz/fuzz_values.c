/* The stored values that are not files of images, through an engine: a label's text, and pixels,
 * masks, boxes and keypoints that state their own shapes. */
#include "../c/check.h"
#include "base/image.h"

enum { MODE, KIND, FORMAT, SHAPES, SHAPE_BYTES = 4, HEADER = SHAPES + 2 * SHAPE_BYTES };
enum { SIDE = 5, MOST_FIELDS = 2 };

/* The last field's value, which is NULL if the sample has failed. */
static stoker_value load(const stoker_field *fields, const stoker_bytes *values, size_t count) {
    const stoker_fetched_form form =
        fields->kind == STOKER_FIELD_INTEGER ? STOKER_FETCHED_FILE : STOKER_FETCHED_SHAPED;
    const stoker_column column = {STOKER_COLUMN_FETCHED, 1, .fetched = {.form = form}};
    const stoker_column columns[MOST_FIELDS] = {column, column};
    const stoker_engine_options options = {fields, count, columns, .source_count = 1};
    const stoker_item item = {.key = values->size};
    stoker_engine *engine = NULL;
    stoker_batch *batch = NULL;
    stoker_error error;
    size_t field = 0;
    CHECK(stoker_engine_create(&options, &engine, &error) == STOKER_OK);
    CHECK(stoker_engine_submit_fetched(engine, &item, 1, false, NULL,
                                       (stoker_fetched){.values = values}, &batch,
                                       &error) == STOKER_OK);
    stoker_value value = {0};
    if (stoker_batch_status(batch, 0, &field, &error) == STOKER_OK) {
        value = stoker_batch_take_value(batch, count - 1, 0);
    }
    stoker_batch_release(batch);
    stoker_engine_destroy(engine);
    return value;
}

/* A label that is accepted is the number that all of its digits spell. */
static void try_label(stoker_bytes text) {
    stoker_buffer *const label =
        load(&(stoker_field){.kind = STOKER_FIELD_INTEGER}, &text, 1).buffer;
    if (!label) {
        return;
    }
    int64_t expected = 0;
    for (const uint8_t *letter = text.data; letter < text.data + text.size; letter++) {
        expected = *letter >= '0' && *letter <= '9' ? 10 * expected + (*letter - '0') : expected;
    }
    expected = memchr(text.data, '-', text.size) ? -expected : expected;
    CHECK(memcmp(stoker_buffer_data(label), &expected, sizeof expected) == 0);
    stoker_buffer_release(label);
}

static void try_shaped(const uint8_t *header, const stoker_bytes *values) {
    static const int32_t mirrored[] = {1, 0};
    static const double crop[] = {SIDE, SIDE, 0.1, 1, 0.5, 2, 1};
    static const double half = 0.5;
    static const stoker_operation operations[] = {
        {"random_resized_crop", crop, COUNT_OF(crop), .place = 0},
        {"horizontal_flip", &half, 1, .place = 1}};
    const stoker_recipe recipe = {.decode = {.mode = header[MODE] % (STOKER_MODE_UNCHANGED + 1)},
                                  .operations = operations,
                                  .operation_count = COUNT_OF(operations)};
    const stoker_field fields[MOST_FIELDS] = {
        {STOKER_FIELD_IMAGE, .recipe = recipe},
        {STOKER_FIELD_PAIRED + header[KIND] % (STOKER_FIELD_KEYPOINTS - STOKER_FIELD_VIEW),
         .recipe = recipe,
         .target = {.format = header[FORMAT] % 3,
                    .relative = header[FORMAT] & 4,
                    .mirrored = header[FORMAT] & 8 ? mirrored : NULL,
                    .mirrored_count = COUNT_OF(mirrored)}}};
    const stoker_value value = load(fields, values, MOST_FIELDS);
    CHECK(!value.buffer || stoker_buffer_size(value.buffer) == shape_bytes(value.shape));
    stoker_buffer_release(value.buffer);
}

/* A small shape, filled with the items over and over, in memory of just that size. */
static stoker_bytes make_shaped(const uint8_t *drawn, stoker_bytes items) {
    const stoker_shape shape = {drawn[0] % 16, drawn[1] % 16, drawn[2] % 8, drawn[3] % 8};
    const size_t size = sizeof shape + shape_bytes(shape);
    uint8_t *const value = malloc(size);
    CHECK(value);
    memcpy(value, &shape, sizeof shape);
    for (size_t place = sizeof shape; place < size; place++) {
        value[place] = items.data[(place - sizeof shape) % items.size];
    }
    return (stoker_bytes){value, size};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try_label((stoker_bytes){data, size});
    if (size <= HEADER) {
        return 0;
    }
    const stoker_bytes rest = {data + HEADER, size - HEADER};
    const stoker_bytes image = make_shaped(data + SHAPES, rest);
    const stoker_bytes target = make_shaped(data + SHAPES + SHAPE_BYTES, rest);
    try_shaped(data, (const stoker_bytes[]){image, target});
    try_shaped(data, (const stoker_bytes[]){image, rest});
    try_shaped(data, (const stoker_bytes[]){rest, target});
    free((void *)image.data);
    free((void *)target.data);
    return 0;
}
