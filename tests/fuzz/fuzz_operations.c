/* Chains of operations with any arguments that pass their signatures. A part of the result must
 * equal that part of the whole, and targets must be able to follow. */
#include "transform/canvas.h"
#include "transform/follow.h"
#include "transform/tree.h"

#include <float.h>
#include <stdlib.h>

enum { MOST_OPERATIONS = 3, MOST_ARGUMENTS = 32, MOST_PIXELS = 40000, LONGEST_INPUT = 70 };
enum { ODD_HEIGHT = 7 };

#define LIST_OPERATION(name) &name##_operation,
static const operation_type *const types[] = {OPERATIONS(LIST_OPERATION)};

/* Zeros, once the input is used up. */
static int32_t next_byte(stoker_bytes *input) {
    if (input->size == 0) {
        return 0;
    }
    input->size--;
    return *input->data++;
}

static double next_number(stoker_bytes *input) {
    static const double extremes[] = {0, 1, 255, 256, 1e-300, 1e-9, 1e4, 3e9, 1e39, 1e300};
    const int32_t kind = next_byte(input);
    const double byte = next_byte(input);
    const double sizes[] = {byte / 255, byte / 32, byte,
                            extremes[(size_t)byte % COUNT_OF(extremes)]};
    return kind & 4 ? -sizes[kind & 3] : sizes[kind & 3];
}

static double next_argument(char letter, stoker_bytes *input) {
    switch (letter) {
    case 's':
        return 1 + next_byte(input) % 64;
    case 'z':
        return next_byte(input) % 40;
    case 'm':
        return next_byte(input) % 64 - 24;
    case 'b':
        return next_byte(input) % 2;
    case 'i':
        return next_byte(input) % INTERPOLATION_COUNT;
    case 'e':
        return next_byte(input) % PAD_COUNT;
    case 'd':
    case 'c':
        return next_byte(input) % 3;
    case 'u':
        return next_byte(input) / 255.0;
    case 'n':
        return next_number(input);
    default:
        return fabs(next_number(input));
    }
}

static stoker_operation next_operation(stoker_bytes *input, double *arguments) {
    const operation_type *const type = types[(size_t)next_byte(input) % COUNT_OF(types)];
    const size_t letters = strcspn(type->signature, "+");
    const size_t more = type->signature[letters] ? (size_t)next_byte(input) % 8 : 0;
    const size_t count = MIN(letters + more, MOST_ARGUMENTS);
    for (size_t index = 0; index < count; index++) {
        arguments[index] = next_argument(type->signature[MIN(index, letters - 1)], input);
    }
    const size_t nested = type->draw ? 0 : (size_t)next_byte(input) % MOST_OPERATIONS;
    return (stoker_operation){type->name, arguments, count, .nested = nested};
}

/* Floats go a little past black and white; in an image of ODD_HEIGHT, some are not even finite. */
static float float_level(uint8_t level, stoker_shape shape) {
    static const float odd[] = {NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, -0.0F, 1e-42F, 3e9F};
    return shape.height == ODD_HEIGHT && level < 4 * COUNT_OF(odd) ? odd[level / 4]
                                                                   : (float)level / 200 - 0.1F;
}

/* Which of two NaNs a sum keeps is the compiler's choice, so all count as equal. */
static bool rows_equal(const uint8_t *left, const uint8_t *right, stoker_shape shape) {
    const size_t size = shape_row_bytes(shape);
    if (shape.dtype != STOKER_FLOAT32) {
        return memcmp(left, right, size) == 0;
    }
    bool equal = true;
    for (size_t place = 0; place < size; place += sizeof(float)) {
        const uint32_t bits[] = {load_le32(left + place), load_le32(right + place)};
        equal &= bits[0] == bits[1] || (isnan(bits_float(bits[0])) && isnan(bits_float(bits[1])));
    }
    return equal;
}

static stoker_image noise(stoker_shape shape, arena *memory) {
    stoker_image image;
    stoker_error error;
    if (image_allocate(memory, shape, &image, &error) != STOKER_OK) {
        abort();
    }
    const bool floats = shape.dtype == STOKER_FLOAT32;
    for (size_t item = 0; item < shape_bytes(shape) / (floats ? sizeof(float) : 1); item++) {
        const uint8_t level = (uint8_t)random_mix(item);
        if (floats) {
            ((float *)image.pixels)[item] = float_level(level, shape);
        } else {
            image.pixels[item] = level;
        }
    }
    return image;
}

static bool is_small(const plan *drawn) {
    for (size_t index = 0; index < drawn->count; index++) {
        if ((int64_t)drawn->steps[index].to.width * drawn->steps[index].to.height > MOST_PIXELS) {
            return false;
        }
    }
    return true;
}

/* The input is copied, so that the sanitizer sees a step that reads outside its region. */
static bool run(plan *drawn, const stoker_image *image, rectangle part, stoker_image *result) {
    stoker_error error;
    plan_narrow(drawn, part);
    const stoker_image region = image_view(image, drawn->region);
    canvas made = {noise(region.shape, &drawn->space->scratch), NULL};
    image_copy(&region, &made.image);
    const bool done = canvas_run(&made, drawn, 0, drawn->count, &error) == STOKER_OK &&
                      canvas_settle(&made, &drawn->space->scratch, &error) == STOKER_OK;
    *result = made.image;
    if (done && !shape_equal(result->shape, shape_resized(drawn->shape, part.width, part.height))) {
        abort();
    }
    return done;
}

static void check_part(plan *drawn, stoker_shape shape, stoker_bytes input) {
    const stoker_image image = noise(shape, &drawn->space->scratch);
    rectangle part = {next_byte(&input) % drawn->shape.width,
                      next_byte(&input) % drawn->shape.height, 0, 0};
    part.width = 1 + next_byte(&input) % (drawn->shape.width - part.left);
    part.height = 1 + next_byte(&input) % (drawn->shape.height - part.top);
    stoker_image whole;
    stoker_image narrowed;
    if (run(drawn, &image, shape_rectangle(drawn->shape), &whole) &&
        run(drawn, &image, part, &narrowed)) {
        const stoker_image expected = image_view(&whole, part);
        for (int32_t row = 0; row < part.height; row++) {
            if (!rows_equal(image_row(&expected, row), image_row(&narrowed, row), expected.shape)) {
                abort();
            }
        }
    }
}

static void check_targets(const plan *drawn, stoker_shape shape, stoker_bytes input) {
    stoker_error error;
    box_list moved;
    point points[] = {{0.5, 0.5}, {shape.width, shape.height}, {-3e38, 3e38}};
    bool gone[COUNT_OF(points)] = {false};
    const trail taken = plan_trail(drawn);
    (void)follow_boxes(taken, drawn->boxes, &moved, drawn->space, &error);
    (void)follow_points(taken, points, gone, COUNT_OF(points), drawn->space, &error);
    plan followed;
    const stoker_shape mask = {shape.height, shape.width, 1, STOKER_INT32};
    if (follow_with_mask(taken, mask, true, &followed, drawn->space, &error) == STOKER_OK) {
        check_part(&followed, mask, input);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const int32_t channel_counts[] = {3, 3, 1, 4, 2, 7};
    stoker_bytes input = {data, size};
    stoker_shape shape = {.height = 1 + next_byte(&input) % LONGEST_INPUT};
    shape.width = 1 + next_byte(&input) % LONGEST_INPUT;
    shape.channels = channel_counts[(size_t)next_byte(&input) % COUNT_OF(channel_counts)];
    shape.dtype = (stoker_dtype)(next_byte(&input) % 4 % 3);
    const uint64_t key = (uint64_t)next_byte(&input);

    double arguments[MOST_OPERATIONS][MOST_ARGUMENTS];
    stoker_operation operations[MOST_OPERATIONS];
    const size_t count = 1 + (size_t)next_byte(&input) % MOST_OPERATIONS;
    for (size_t index = 0; index < count; index++) {
        operations[index] = next_operation(&input, arguments[index]);
        operations[index].place = index;
    }
    workspace space = {0};
    stoker_error error;
    route chosen;
    plan drawn;
    box boxes[] = {{0, 0, shape.width, shape.height}, {0.25, 0.25, 0.75, 1}, DROPPED_BOX};
    if (tree_check(operations, count, &error) == STOKER_OK &&
        tree_choose(operations, count, key, &space.scratch, &chosen, &error) == STOKER_OK &&
        plan_start(&drawn, shape, count, &space, &error) == STOKER_OK) {
        drawn.boxes = (box_list){boxes, COUNT_OF(boxes)};
        const stoker_status status = route_draw(&chosen, &drawn, &error);
        if (drawn.count > count * STEPS_AN_OPERATION) {
            abort();
        }
        if (status == STOKER_OK && is_small(&drawn)) {
            check_part(&drawn, shape, input);
            check_targets(&drawn, shape, input);
        }
    }
    arena_release(&space.scratch);
    return 0;
}
