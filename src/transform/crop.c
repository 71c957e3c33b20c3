/* The crop step. Narrowing the plan does all of its work on pixels. */
#include "transform/follow.h"

void plan_crop(plan *drawn, rectangle kept) {
    step *const added =
        plan_append(drawn, &crop_step, shape_resized(drawn->shape, kept.width, kept.height));
    added->crop.left = kept.left;
    added->crop.top = kept.top;
}

static rectangle map_back(const step *self) {
    const rectangle needed = self->needed;
    return (rectangle){needed.left + self->crop.left, needed.top + self->crop.top, needed.width,
                       needed.height};
}

static stoker_status map_points(const step *self, point *points, size_t count, workspace *space,
                                stoker_error *error) {
    (void)space;
    (void)error;
    for (size_t index = 0; index < count; index++) {
        points[index].x -= self->crop.left;
        points[index].y -= self->crop.top;
    }
    return STOKER_OK;
}

static box map_box(const step *self, box given) {
    const box moved = {given.left - self->crop.left, given.top - self->crop.top,
                       given.right - self->crop.left, given.bottom - self->crop.top};
    const point centre = {(moved.left + moved.right) / 2, (moved.top + moved.bottom) / 2};
    const bool inside =
        centre.x > 0 && centre.x < self->to.width && centre.y > 0 && centre.y < self->to.height;
    return inside || !self->crop.by_centres ? moved : DROPPED_BOX;
}

const step_type crop_step = {.map_back = map_back, .map_points = map_points, .map_box = map_box};
