/* Loads the image files on the command line into one float32 NCHW batch. */
#include <stoker.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 224, BILINEAR = 1, DIVIDE_BY_255 = 2, THREADS = 2 };

static const double resize[] = {256, 0, BILINEAR};
static const double crop[] = {SIDE, SIDE};
static const double to_float[] = {STOKER_FLOAT32, DIVIDE_BY_255};

static const stoker_operation operations[] = {
    {.name = "resize_shorter", .arguments = resize, .argument_count = 3, .place = 0},
    {.name = "center_crop", .arguments = crop, .argument_count = 2, .place = 1},
    {.name = "convert", .arguments = to_float, .argument_count = 2, .place = 2},
    {.name = "channels_first", .place = 3},
};

static const stoker_field image_field = {
    .kind = STOKER_FIELD_IMAGE,
    .stack = true,
    .recipe = {.operations = operations, .operation_count = sizeof operations / sizeof *operations},
};

static void *allocate(size_t size) {
    void *const memory = malloc(size);
    if (!memory) {
        perror("load_batch");
        exit(EXIT_FAILURE);
    }
    return memory;
}

/* The caller frees the result's text and ends. */
static stoker_strings join(char **paths, size_t count) {
    uint64_t *const ends = allocate(count * sizeof *ends);
    size_t total = 0;
    for (size_t index = 0; index < count; index++) {
        total += strlen(paths[index]);
        ends[index] = total;
    }
    char *const text = allocate(total + 1);
    for (size_t index = 0; index < count; index++) {
        const size_t start = index ? ends[index - 1] : 0;
        memcpy(text + start, paths[index], ends[index] - start);
    }
    return (stoker_strings){text, ends, count};
}

static void print_mean(const char *path, const float *planes, stoker_shape shape) {
    const size_t pixels = (size_t)shape.height * (size_t)shape.width;
    printf("%s: mean colour", path);
    for (int channel = 0; channel < shape.channels; channel++, planes += pixels) {
        double sum = 0;
        for (size_t pixel = 0; pixel < pixels; pixel++) {
            sum += planes[pixel];
        }
        printf(" %.2f", sum / (double)pixels);
    }
    printf("\n");
}

/* A sample that fails spoils only its own slot. True if none did. */
static bool print_batch(stoker_batch *batch, char **paths, size_t count) {
    const stoker_value images = stoker_batch_take_stack(batch, 0);
    const stoker_shape shape = images.shape;
    const size_t items = (size_t)shape.channels * (size_t)shape.height * (size_t)shape.width;
    bool complete = true;
    for (size_t slot = 0; slot < count; slot++) {
        size_t field = 0;
        stoker_error error;
        if (stoker_batch_status(batch, slot, &field, &error) == STOKER_OK) {
            const float *const first = (const float *)stoker_buffer_data(images.buffer);
            print_mean(paths[slot], first + slot * items, shape);
        } else {
            (void)fprintf(stderr, "%s: %s\n", paths[slot], error.message);
            complete = false;
        }
    }
    stoker_buffer_release(images.buffer);
    return complete;
}

static bool load(const stoker_column *files, char **paths, size_t count) {
    const stoker_engine_options options = {.fields = &image_field,
                                           .field_count = 1,
                                           .columns = files,
                                           .source_count = 1,
                                           .threads = THREADS};
    const stoker_order order = {.samples = count};
    stoker_item *const items = allocate(count * sizeof *items);
    for (size_t position = 0; position < count; position++) {
        items[position] = stoker_order_item(&order, position);
    }

    stoker_engine *engine = NULL;
    stoker_batch *batch = NULL;
    stoker_error error;
    bool complete = false;
    if (stoker_engine_create(&options, &engine, &error) == STOKER_OK &&
        stoker_engine_submit(engine, items, count, false, &batch, &error) == STOKER_OK) {
        stoker_batch_wait(batch, -1);
        complete = print_batch(batch, paths, count);
    } else {
        (void)fprintf(stderr, "load_batch: %s\n", error.message);
    }
    stoker_batch_release(batch);
    stoker_engine_destroy(engine);
    free(items);
    return complete;
}

int main(int argument_count, char **arguments) {
    if (argument_count < 2) {
        (void)fprintf(stderr, "usage: load_batch IMAGE...\n");
        return EXIT_FAILURE;
    }
    const size_t count = (size_t)argument_count - 1;
    const stoker_strings paths = join(arguments + 1, count);
    const stoker_column files = {
        .kind = STOKER_COLUMN_FILES, .samples = count, .files = {.root = "", .paths = paths}};
    const bool complete = load(&files, arguments + 1, count);
    free((void *)paths.text);
    free((void *)paths.ends);
    return complete ? EXIT_SUCCESS : EXIT_FAILURE;
}
