/* Random brightness, contrast, saturation and hue. Both operations begin their arguments with the
 * least and most of each. */
#include "transform/colour/adjust.h"
#include "transform/colour/channels.h"
#include "transform/colour/hsv.h"
#include "transform/operation.h"

typedef enum adjustment { BRIGHTNESS, CONTRAST, SATURATION, HUE, ADJUSTMENTS } adjustment;

static stoker_status adjust(adjustment chosen, const stoker_operation *operation,
                            random_stream *random, plan *drawn, stoker_error *error) {
    static stoker_status (*const planners[ADJUSTMENTS])(plan *, double, stoker_error *) = {
        plan_brightness, plan_contrast, plan_saturation, plan_hue};
    return planners[chosen](drawn, operation_uniform(operation, 2 * (size_t)chosen, random), error);
}

static bool is_left_out(adjustment chosen, const stoker_operation *operation) {
    const double *const range = operation->arguments + 2 * (size_t)chosen;
    const double neutral = chosen == HUE ? 0 : 1;
    return range[0] == neutral && range[1] == neutral;
}

static stoker_status draw_jitter(const stoker_operation *operation, random_stream *random,
                                 plan *drawn, stoker_error *error) {
    int32_t order[ADJUSTMENTS];
    random_order(random, ADJUSTMENTS, order);
    for (int index = 0; index < ADJUSTMENTS; index++) {
        const adjustment chosen = (adjustment)order[index];
        if (!is_left_out(chosen, operation)) {
            RETURN_IF_FAILED(adjust(chosen, operation, random, drawn, error));
        }
    }
    return STOKER_OK;
}

const operation_type colour_jitter_operation = {"colour_jitter", "wwwwwwnn", draw_jitter};

static stoker_status draw_distortion(const stoker_operation *operation, random_stream *random,
                                     plan *drawn, stoker_error *error) {
    static const adjustment orders[2][ADJUSTMENTS] = {{BRIGHTNESS, CONTRAST, SATURATION, HUE},
                                                      {BRIGHTNESS, SATURATION, HUE, CONTRAST}};
    RETURN_IF_FAILED(require_grey_or_rgb(drawn, "RandomPhotometricDistort", error));
    const double probability = operation->arguments[2 * (size_t)ADJUSTMENTS];
    const adjustment *const order = orders[random_below(random, 2)];
    for (int index = 0; index < ADJUSTMENTS; index++) {
        if (random_uniform(random, 0, 1) < probability) {
            RETURN_IF_FAILED(adjust(order[index], operation, random, drawn, error));
        }
    }
    const bool shuffles = random_uniform(random, 0, 1) < probability;
    return shuffles ? plan_shuffled_channels(drawn, random, error) : STOKER_OK;
}

/* Last argument: the probability of each change, and of shuffling the channels. */
const operation_type photometric_distort_operation = {"photometric_distort", "wwwwwwnnu",
                                                      draw_distortion};
