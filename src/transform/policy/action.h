/* What the policies pick from, and how a bin of magnitude becomes each action's parameter. */
#ifndef STOKER_TRANSFORM_POLICY_ACTION_H
#define STOKER_TRANSFORM_POLICY_ACTION_H

#include "transform/geometry/warp.h"
#include "transform/operation.h"

/* Each policy picks among the first so many. */
typedef enum action {
    ACTION_SHEAR_X,
    ACTION_SHEAR_Y,
    ACTION_TRANSLATE_X,
    ACTION_TRANSLATE_Y,
    ACTION_ROTATE,
    ACTION_POSTERIZE,
    ACTION_SOLARIZE,
    ACTION_AUTOCONTRAST,
    ACTION_EQUALIZE,
    ACTION_BRIGHTNESS,
    ACTION_SATURATION,
    ACTION_CONTRAST,
    ACTION_SHARPNESS,
    ACTION_IDENTITY,
    ACTION_INVERT,
    ACTION_COUNT,
} action;

/* What the last bin does. The first does nothing, but for posterizing to `most_bits`. */
typedef struct action_limits {
    double shear;       /* a slope */
    double shift_share; /* of the side, added to the next */
    double shift_pixels;
    double degrees;
    double enhancement; /* a factor's distance from 1 */
    int32_t most_bits;
    int32_t fewest_bits;
} action_limits;

typedef struct policy {
    const char *title;
    const action_limits *limits;
    int32_t bins;
    warp_style style;
    bool as_v1; /* which spaces its thresholds in levels, and not in shares of white */
} policy;

/* Every policy's arguments start with the filter, and whether its user gave a fill. */
enum { POLICY_FILTER, POLICY_FILL_GIVEN, POLICY_OWN };

/* torchvision's edges, for a Pillow image or for a tensor. The fill starts at argument `fill`. */
warp_style policy_style(const stoker_operation *operation, size_t fill, bool as_pillow);

/* Fails unless every action would suit the plan's image, so that no error depends on a draw. */
stoker_status policy_check(const policy *self, const plan *drawn, stoker_error *error);

/* Appends at most two steps. It draws the sign, for an action that has one. */
stoker_status plan_action(plan *drawn, const policy *self, action chosen, int32_t bin,
                          random_stream *random, stoker_error *error);

#endif
