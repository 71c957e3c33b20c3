/* torchvision's RandomErasing, and one rectangle of timm's. */
#include "transform/effect/gaussian_noise.h"
#include "transform/operation.h"

#include <math.h>

enum { SCALE = 0, RATIO = 2, IS_RANDOM = 4, VALUE };
enum { ATTEMPTS = 10 };

typedef struct erasure {
    rectangle covered;
    channel_numbers value;
    bool is_random;
    uint64_t key;
} erasure;

static stoker_status patch(const step *self, rectangle *covered, stoker_image *pixels,
                           workspace *space, stoker_error *error) {
    const erasure *const erased = self->parameters;
    *covered = erased->covered;
    const stoker_shape shape = shape_resized(self->from, covered->width, covered->height);
    RETURN_IF_FAILED(image_of_colour(erased->value, shape, &space->scratch, pixels, error));
    const gaussian_noise noise = {erased->key, {.sigma = 1}};
    return erased->is_random ? gaussian_noise_add(&noise, shape_rectangle(shape), shape.width,
                                                  pixels, space, error)
                             : STOKER_OK;
}

static const step_type erase_step = {.patch = patch};

/* It is empty if no attempt fits. */
static rectangle draw_rectangle(const stoker_operation *operation, random_stream *random,
                                stoker_shape shape) {
    const double *const ratios = operation->arguments + RATIO;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const double area =
            (double)shape.width * shape.height * operation_uniform(operation, SCALE, random);
        const double ratio = exp(random_uniform(random, log(ratios[0]), log(ratios[1])));
        const double height = rint(sqrt(area * ratio));
        const double width = rint(sqrt(area / ratio));
        if (height < shape.height && width < shape.width) {
            const int32_t top = random_between(random, 0, shape.height - (int32_t)height);
            const int32_t left = random_between(random, 0, shape.width - (int32_t)width);
            return (rectangle){left, top, (int32_t)width, (int32_t)height};
        }
    }
    return (rectangle){0};
}

static stoker_status plan_erasure(const stoker_operation *operation, random_stream *random,
                                  erasure erased, plan *drawn, stoker_error *error) {
    erased.covered = draw_rectangle(operation, random, drawn->shape);
    if (erased.covered.width == 0 || erased.covered.height == 0) {
        return STOKER_OK;
    }
    return plan_append_with(drawn, &erase_step, drawn->shape, &erased, sizeof erased, error);
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const erasure erased = {.value = operation_rest(operation, VALUE),
                            .is_random = operation_integer(operation, IS_RANDOM),
                            .key = random_bits(random)};
    RETURN_IF_FAILED(
        channel_numbers_check(erased.value, drawn->shape, "RandomErasing's value", error));
    return plan_erasure(operation, random, erased, drawn, error);
}

/* Arguments: the least and most share of the area, the least and most height / width, whether to
 * add standard normal noise to the value, and the value. */
const operation_type erase_operation = {"erase", "uuppbn+", draw};

static stoker_status draw_coloured(const stoker_operation *operation, random_stream *random,
                                   plan *drawn, stoker_error *error) {
    const size_t channels = (size_t)drawn->shape.channels;
    double *const levels = arena_allocate(&drawn->space->scratch, channels, sizeof *levels);
    if (!levels) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t channel = 0; channel < channels; channel++) {
        levels[channel] = random_normal(random);
    }
    return plan_erasure(operation, random, (erasure){.value = {levels, channels}}, drawn, error);
}

/* With one colour, whose levels are standard normal. Arguments: the first four of those above. */
const operation_type erase_with_colour_operation = {"erase_with_colour", "uupp", draw_coloured};
