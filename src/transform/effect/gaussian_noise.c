#include "transform/effect/gaussian_noise.h"

#include "kernel/wide.h"
#include "transform/operation.h"

/* Of the mean and of sigma, in whites. Changes of uint8 then stay under 2^30. */
static const double most_noise = 1e5;

/* The noise is overwritten. */
static void add_to_shorts(const uint16_t *from, float *noise, noise_scale scale, size_t count,
                          uint8_t *to) {
    for (size_t item = 0; item < count; item++) {
        noise[item] = (float)from[item] + (scale.mean + noise[item] * scale.sigma) + 0.5F;
    }
    wide_store(noise, count, STOKER_UINT16, to);
}

stoker_status gaussian_noise_add(const gaussian_noise *noise, rectangle given, int32_t width,
                                 stoker_image *image, workspace *space, stoker_error *error) {
    const effect_kernels *const effect = &kernels_get()->effect;
    const stoker_image from = *image;
    const size_t channels = (size_t)from.shape.channels;
    const size_t count = (size_t)given.width * channels;
    /* Each row of the whole starts a block, and only whole blocks are made. */
    const uint64_t pitch = ROUND_UP((uint64_t)width * channels, NOISE_BLOCK);
    const size_t skipped = (size_t)given.left * channels % NOISE_BLOCK;
    const size_t made = ROUND_UP(skipped + count, NOISE_BLOCK);
    float *const blocks = arena_allocate(&space->scratch, made, sizeof *blocks);
    if (!blocks) {
        return FAIL_NO_MEMORY(error);
    }
    RETURN_IF_FAILED(image_allocate(&space->scratch, from.shape, image, error));
    uint64_t position = (uint64_t)given.top * pitch + (size_t)given.left * channels - skipped;
    for (int32_t row = 0; row < given.height; row++, position += pitch) {
        const uint8_t *const source = image_row(&from, row);
        uint8_t *const target = image_row(image, row);
        float *const values = blocks + skipped;
        RETURN_IF_FAILED(workspace_check(space, error));
        effect->normal(noise->key, position, made, blocks);
        if (from.shape.dtype == STOKER_UINT8) {
            effect->add_noise_bytes(source, values, noise->scale, count, target);
        } else if (from.shape.dtype == STOKER_UINT16) {
            add_to_shorts((const uint16_t *)source, values, noise->scale, count, target);
        } else {
            effect->add_noise_floats((const float *)source, values, noise->scale, count,
                                     (float *)target);
        }
    }
    return STOKER_OK;
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    return gaussian_noise_add(self->parameters, given, self->from.width, image, space, error);
}

static const step_type gaussian_noise_step = {.apply = apply, .by_pixel = true};

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const double white = dtype_white(drawn->shape.dtype);
    const double mean = CLAMP(operation->arguments[0], -most_noise, most_noise);
    const double sigma = MIN(operation->arguments[1], most_noise);
    const gaussian_noise noise = {
        random_bits(random),
        {(float)(mean * white), (float)(sigma * white), operation_integer(operation, 2)}};
    return plan_append_with(drawn, &gaussian_noise_step, drawn->shape, &noise, sizeof noise, error);
}

/* Arguments: the mean and sigma, as shares of white, and whether to clip. */
const operation_type gaussian_noise_operation = {"gaussian_noise", "nwb", draw};
