/* The crop step. Narrowing the plan does all of its work. */
#include "transform/plan.h"

void plan_crop(plan *drawn, rectangle kept) {
    step *const added =
        plan_append(drawn, STEP_CROP, shape_resized(drawn->shape, kept.width, kept.height));
    added->crop.left = kept.left;
    added->crop.top = kept.top;
}

static rectangle map_back(const step *self) {
    const rectangle needed = self->needed;
    return (rectangle){needed.left + self->crop.left, needed.top + self->crop.top, needed.width,
                       needed.height};
}

const step_type crop_step = {map_back, NULL};
