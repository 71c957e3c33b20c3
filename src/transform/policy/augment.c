/* The policies that apply a few actions in a row. */
#include "transform/policy/action.h"

static const action_limits usual = {.shear = 0.3,
                                    .shift_share = 150.0 / 331,
                                    .degrees = 30,
                                    .enhancement = 0.9,
                                    .most_bits = 8,
                                    .fewest_bits = 4};
static const action_limits wide = {.shear = 0.99,
                                   .shift_pixels = 32,
                                   .degrees = 135,
                                   .enhancement = 0.99,
                                   .most_bits = 8,
                                   .fewest_bits = 2};

enum { BINS = POLICY_OWN, OWN };

static policy policy_of(const stoker_operation *operation, const plan *drawn, const char *title,
                        const action_limits *limits, size_t fill) {
    const bool as_pillow = drawn->shape.dtype == STOKER_UINT8 && !plan_imitates_byte_tensor(drawn);
    return (policy){title, limits, operation_integer(operation, BINS),
                    policy_style(operation, fill, as_pillow), drawn->imitating == IMITATING_V1};
}

static stoker_status plan_any(plan *drawn, const policy *self, int32_t bin, random_stream *random,
                              stoker_error *error) {
    RETURN_IF_FAILED(policy_check(self, drawn, error));
    const action chosen = (action)random_below(random, ACTION_IDENTITY + 1);
    return plan_action(drawn, self, chosen, MIN(bin, self->bins - 1), random, error);
}

static stoker_status draw_rand(const stoker_operation *operation, random_stream *random,
                               plan *drawn, stoker_error *error) {
    enum { BIN = OWN, FILL };
    const policy self = policy_of(operation, drawn, "RandAugment", &usual, FILL);
    return plan_any(drawn, &self, operation_integer(operation, BIN), random, error);
}

static stoker_status draw_trivial(const stoker_operation *operation, random_stream *random,
                                  plan *drawn, stoker_error *error) {
    const policy self = policy_of(operation, drawn, "TrivialAugmentWide", &wide, OWN);
    return plan_any(drawn, &self, (int32_t)random_below(random, (uint64_t)self.bins), random,
                    error);
}

enum { STAGE_ACTION, STAGE_PROBABILITY, STAGE_BIN, STAGE_NUMBERS, STAGES = 2 };

static stoker_status plan_stage(plan *drawn, const policy *self, const double *stage,
                                random_stream *random, stoker_error *error) {
    if (stage[STAGE_ACTION] < 0 || stage[STAGE_ACTION] >= ACTION_COUNT || stage[STAGE_BIN] < 0 ||
        stage[STAGE_BIN] >= self->bins) {
        return FAIL(error, STOKER_INVALID, "auto_augment has no action %g at bin %g",
                    stage[STAGE_ACTION], stage[STAGE_BIN]);
    }
    if (random_uniform(random, 0, 1) >= stage[STAGE_PROBABILITY]) {
        return STOKER_OK;
    }
    return plan_action(drawn, self, (action)stage[STAGE_ACTION], (int32_t)stage[STAGE_BIN], random,
                       error);
}

static stoker_status draw_auto(const stoker_operation *operation, random_stream *random,
                               plan *drawn, stoker_error *error) {
    enum { COUNT = OWN, TABLE };
    const size_t count = (size_t)operation_integer(operation, COUNT);
    const size_t fill = TABLE + count * STAGES * STAGE_NUMBERS;
    if (fill >= operation->argument_count) {
        return FAIL(error, STOKER_INVALID, "auto_augment has too few numbers for %zu sub-policies",
                    count);
    }
    const policy self = policy_of(operation, drawn, "AutoAugment", &usual, fill);
    RETURN_IF_FAILED(policy_check(&self, drawn, error));
    const size_t first = random_below(random, count) * STAGES;
    for (size_t stage = first; stage < first + STAGES; stage++) {
        const double *const numbers = operation->arguments + TABLE + stage * STAGE_NUMBERS;
        RETURN_IF_FAILED(plan_stage(drawn, &self, numbers, random, error));
    }
    return STOKER_OK;
}

/* One of RandAugment's actions. Arguments: the filter, whether a fill was given, the number of
 * bins, the bin, the fill. */
const operation_type rand_augment_operation = {"rand_augment", "ibszn+", draw_rand};

/* Arguments: the filter, whether a fill was given, the number of bins, the fill. */
const operation_type trivial_augment_operation = {"trivial_augment", "ibsn+", draw_trivial};

/* Arguments: the filter, whether a fill was given, the number of bins and that of sub-policies; for
 * each of these, twice, an action, its probability and its bin; and the fill. */
const operation_type auto_augment_operation = {"auto_augment", "ibssn+", draw_auto};
