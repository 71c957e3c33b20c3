#include "transform/effect/painter.h"
#include "transform/operation.h"

enum { AMOUNT = 0, SALT_SHARE = 2 };

typedef struct grains {
    uint64_t key;
    uint64_t count;
    uint64_t salt; /* so many of them are white */
} grains;

/* Draws pixels until one is not yet taken. Even taking them all needs only 20 draws each. */
static rectangle take_pixel(random_stream *random, stoker_shape shape, uint64_t *taken) {
    for (;;) {
        const uint64_t bits = random_bits(random);
        const uint64_t x = (bits & UINT32_MAX) * (uint64_t)shape.width >> 32;
        const uint64_t y = (bits >> 32) * (uint64_t)shape.height >> 32;
        const uint64_t pixel = y * (uint64_t)shape.width + x;
        const uint64_t bit = (uint64_t)1 << pixel % 64;
        if (!(taken[pixel / 64] & bit)) {
            taken[pixel / 64] |= bit;
            return (rectangle){(int32_t)x, (int32_t)y, 1, 1};
        }
    }
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const grains *const drawn = self->parameters;
    const stoker_shape shape = self->from;
    const double levels[2] = {dtype_white(shape.dtype), 0};
    stoker_image paints[2];
    for (size_t kind = 0; kind < 2; kind++) {
        RETURN_IF_FAILED(image_of_colour((channel_numbers){&levels[kind], 1},
                                         shape_resized(shape, 1, 1), &space->scratch, &paints[kind],
                                         error));
    }
    const size_t words = DIVIDE_UP((size_t)shape.width * (size_t)shape.height, 64);
    uint64_t *const taken = arena_allocate(&space->scratch, words, sizeof *taken);
    if (!taken) {
        return FAIL_NO_MEMORY(error);
    }
    memset(taken, 0, words * sizeof *taken);
    painter brush;
    RETURN_IF_FAILED(painter_start(&brush, given, image, space, error));
    random_stream random = {drawn->key, 0};
    for (uint64_t grain = 0; grain < drawn->count; grain++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        painter_fill(&brush, take_pixel(&random, shape, taken),
                     paints[grain >= drawn->salt].pixels);
    }
    return STOKER_OK;
}

static const step_type salt_and_pepper_step = {.apply = apply};

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    RETURN_IF_FAILED(require_bounded_area(drawn->shape, "SaltAndPepper", error));
    const double area = (double)drawn->shape.width * drawn->shape.height;
    grains made = {.key = random_bits(random)};
    made.count = (uint64_t)(area * operation_uniform(operation, AMOUNT, random));
    made.salt = (uint64_t)((double)made.count * operation_uniform(operation, SALT_SHARE, random));
    return plan_append_with(drawn, &salt_and_pepper_step, drawn->shape, &made, sizeof made, error);
}

/* Arguments: the least and most share of the pixels, and of those the share that turns white. */
const operation_type salt_and_pepper_operation = {"salt_and_pepper", "uuuu", draw};
