#include "transform/draft.h"

#include "base/numbers.h"

#include <math.h>

enum { LARGEST_FACTOR = 8, OVERSAMPLING = 2 };

int32_t draft_factor(const plan *drawn) {
    const size_t index = plan_first_working_step(drawn);
    const step *const resize = &drawn->steps[index];
    if (index == drawn->count || resize->type != &resize_step ||
        resize->filter == INTERPOLATION_NEAREST) {
        return 1;
    }
    const int32_t shrinking =
        MIN(resize->from.width / resize->to.width, resize->from.height / resize->to.height);
    int32_t factor = LARGEST_FACTOR;
    while (factor > 1 && factor * OVERSAMPLING > shrinking) {
        factor /= 2;
    }
    return factor;
}

/* Finds the whole pixels under an extent, and makes it relative to the first. */
static void cover(extent *exact, int32_t side, int32_t *first, int32_t *count) {
    *first = (int32_t)floor(exact->start);
    *count = (int32_t)fmin(ceil(exact->start + exact->length), side) - *first;
    exact->start -= *first;
}

void draft_plan(plan *drawn, stoker_shape smaller, int32_t factor, double left_margin,
                double top_margin) {
    const size_t crops = plan_first_working_step(drawn);
    step *const resize = &drawn->steps[crops];
    extent across = {left_margin, (double)resize->from.width / factor};
    extent down = {top_margin, (double)resize->from.height / factor};
    for (size_t index = 0; index < crops; index++) {
        across.start += (double)drawn->steps[index].crop.left / factor;
        down.start += (double)drawn->steps[index].crop.top / factor;
    }
    rectangle kept;
    cover(&across, smaller.width, &kept.left, &kept.width);
    cover(&down, smaller.height, &kept.top, &kept.height);
    resize->from = shape_resized(smaller, kept.width, kept.height);
    resize->resize.across = across;
    resize->resize.down = down;
    /* The first crop now does the work of them all. */
    for (size_t index = 0; index < crops; index++) {
        step *const crop = &drawn->steps[index];
        crop->from = index ? resize->from : smaller;
        crop->to = resize->from;
        crop->crop.left = index ? 0 : kept.left;
        crop->crop.top = index ? 0 : kept.top;
    }
}
