/* AugMix: a weighted sum of the image, and of what several chains of actions make of it. */
#include "kernel/kernels.h"
#include "transform/canvas.h"
#include "transform/policy/action.h"
#include "transform/policy/dirichlet.h"

enum { MOST_CHAINS = 32, DEEPEST = 32, DEEPEST_DRAWN = 3, BINS = 10 };
_Static_assert(MOST_CHAINS + 1 <= MOST_WEIGHED, "the kernel takes the image and every chain");

static const action_limits limits = {.shear = 0.3,
                                     .shift_share = 1.0 / 3,
                                     .degrees = 30,
                                     .enhancement = 0.9,
                                     .most_bits = 4,
                                     .fewest_bits = 0};

typedef struct mixture {
    plan *chains; /* narrowed afresh by whoever uses them */
    size_t count;
    float weights[1 + MOST_CHAINS]; /* the image's own comes first */
} mixture;

static rectangle map_back(const step *self) {
    const mixture *const mix = self->parameters;
    rectangle part = self->needed;
    for (plan *chain = mix->chains; chain < mix->chains + mix->count; chain++) {
        plan_narrow(chain, self->needed);
        part = rectangle_around(part, chain->region);
    }
    return part;
}

/* Only the result outlives the chain, so that all chains work in the same cached memory. */
static stoker_status run_chain(plan *chain, rectangle needed, rectangle given,
                               const stoker_image *image, stoker_image *result,
                               stoker_error *error) {
    arena *const memory = &chain->space->scratch;
    RETURN_IF_FAILED(image_allocate(
        memory, shape_resized(image->shape, needed.width, needed.height), result, error));
    const arena_mark kept = arena_now(memory);
    plan_narrow(chain, needed);
    canvas made = {.image = image_view(image, rectangle_within(chain->region, given))};
    RETURN_IF_FAILED(canvas_run(&made, chain, 0, chain->count, error));
    if (made.maps) {
        kernels_get()->colour.map_levels(made.maps, &made.image, result);
    } else {
        image_copy(&made.image, result);
    }
    arena_rewind(memory, kept);
    return STOKER_OK;
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const mixture *const mix = self->parameters;
    stoker_image parts[1 + MOST_CHAINS];
    parts[0] = image_view(image, rectangle_within(self->needed, given));
    for (size_t index = 0; index < mix->count; index++) {
        RETURN_IF_FAILED(
            run_chain(&mix->chains[index], self->needed, given, image, &parts[1 + index], error));
    }
    RETURN_IF_FAILED(image_allocate(&space->scratch, parts[0].shape, image, error));
    kernels_get()->mixing.weigh(parts, mix->weights, 1 + mix->count, image);
    return STOKER_OK;
}

static const step_type aug_mix_step = {.map_back = map_back, .apply = apply};

enum { SEVERITY = POLICY_OWN, WIDTH, DEPTH, ALPHA, ALL_ACTIONS, FILL };

static void draw_weights(mixture *mix, double alpha, random_stream *random) {
    double halves[2];
    double shares[MOST_CHAINS];
    random_dirichlet(random, alpha, COUNT_OF(halves), halves);
    random_dirichlet(random, alpha, mix->count, shares);
    mix->weights[0] = (float)halves[0];
    for (size_t index = 0; index < mix->count; index++) {
        mix->weights[1 + index] = (float)(halves[1] * shares[index]);
    }
}

static stoker_status draw_chain(const stoker_operation *operation, const policy *self,
                                random_stream *random, const plan *outer, plan *chain,
                                stoker_error *error) {
    const size_t fixed = (size_t)operation_integer(operation, DEPTH);
    const size_t depth = fixed > 0 ? fixed : 1 + random_below(random, DEEPEST_DRAWN);
    const action end =
        operation_integer(operation, ALL_ACTIONS) ? ACTION_IDENTITY : ACTION_BRIGHTNESS;
    RETURN_IF_FAILED(plan_start(chain, outer->shape, depth, outer->space, error));
    for (size_t index = 0; index < depth; index++) {
        const action chosen = (action)random_below(random, end);
        const uint64_t bin = random_below(random, (uint64_t)operation_integer(operation, SEVERITY));
        RETURN_IF_FAILED(plan_action(chain, self, chosen, (int32_t)bin, random, error));
    }
    return STOKER_OK;
}

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    mixture mix = {.count = (size_t)operation_integer(operation, WIDTH)};
    if (mix.count > MOST_CHAINS || operation_integer(operation, DEPTH) > DEEPEST ||
        operation_integer(operation, SEVERITY) > BINS) {
        return FAIL(error, STOKER_INVALID,
                    "AugMix takes up to %d chains of %d, at a severity up to %d", MOST_CHAINS,
                    DEEPEST, BINS);
    }
    /* torchvision makes a tensor of a Pillow image first. */
    const policy self = {"AugMix", &limits, BINS, policy_style(operation, FILL, false),
                         drawn->imitating == IMITATING_V1};
    RETURN_IF_FAILED(policy_check(&self, drawn, error));
    mix.chains = arena_allocate(&drawn->space->scratch, mix.count, sizeof *mix.chains);
    if (!mix.chains) {
        return FAIL_NO_MEMORY(error);
    }
    draw_weights(&mix, operation->arguments[ALPHA], random);
    for (size_t index = 0; index < mix.count; index++) {
        RETURN_IF_FAILED(draw_chain(operation, &self, random, drawn, &mix.chains[index], error));
    }
    return plan_append_with(drawn, &aug_mix_step, drawn->shape, &mix, sizeof mix, error);
}

/* Arguments: the filter, whether a fill was given, the severity, the number of chains, their depth
 * or 0 to draw it, alpha, whether to use the four enhancements too, and the fill. No target follows
 * it. */
const operation_type aug_mix_operation = {"aug_mix", "ibsszpbn+", draw};
