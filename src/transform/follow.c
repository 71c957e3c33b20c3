#include "transform/follow.h"

#include "base/numbers.h"

/* How many points stand for each side of a box whose sides do not stay straight. */
enum { BENT_SIDE_POINTS = 16 };

box box_clip(box given, stoker_shape shape) {
    const box inside = {MAX(given.left, 0), MAX(given.top, 0), MIN(given.right, shape.width),
                        MIN(given.bottom, shape.height)};
    const bool kept =
        !isnan(given.left) && inside.left < inside.right && inside.top < inside.bottom;
    return kept ? inside : DROPPED_BOX;
}

static void trace_outline(box given, size_t side_points, point *points) {
    for (size_t index = 0; index < side_points; index++) {
        const double share = (double)index / (double)side_points;
        const double across = (given.right - given.left) * share;
        const double down = (given.bottom - given.top) * share;
        *points++ = (point){given.left + across, given.top};
        *points++ = (point){given.right, given.top + down};
        *points++ = (point){given.right - across, given.bottom};
        *points++ = (point){given.left, given.bottom - down};
    }
}

/* fmin and fmax pass over the points that are NaN. */
static box bounds_of(const point *points, size_t count) {
    box bounds = DROPPED_BOX;
    for (size_t index = 0; index < count; index++) {
        bounds = (box){fmin(bounds.left, points[index].x), fmin(bounds.top, points[index].y),
                       fmax(bounds.right, points[index].x), fmax(bounds.bottom, points[index].y)};
    }
    return bounds;
}

static stoker_status map_outlines(const step *current, box_list moved, workspace *space,
                                  stoker_error *error) {
    const size_t side_points = current->type->bends ? BENT_SIDE_POINTS : 1;
    const size_t each = 4 * side_points;
    point *const points = arena_allocate(&space->scratch, moved.count, each * sizeof *points);
    if (!points) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t index = 0; index < moved.count; index++) {
        const box given = moved.boxes[index];
        trace_outline(isnan(given.left) ? (box){0} : given, side_points, points + index * each);
    }
    RETURN_IF_FAILED(current->type->map_points(current, points, moved.count * each, space, error));
    for (size_t index = 0; index < moved.count; index++) {
        if (!isnan(moved.boxes[index].left)) {
            moved.boxes[index] = box_clip(bounds_of(points + index * each, each), current->to);
        }
    }
    return STOKER_OK;
}

stoker_status follow_boxes(trail taken, box_list given, box_list *moved, workspace *space,
                           stoker_error *error) {
    *moved = (box_list){arena_allocate(&space->scratch, given.count + 1, sizeof(box)), given.count};
    if (!moved->boxes) {
        return FAIL_NO_MEMORY(error);
    }
    memcpy(moved->boxes, given.boxes, given.count * sizeof(box));
    for (size_t number = 0; number < taken.count && given.count > 0; number++) {
        const step *const current = &taken.steps[number];
        if (current->type->map_box) {
            for (box *each = moved->boxes; each < moved->boxes + given.count; each++) {
                RETURN_IF_FAILED(workspace_check(space, error));
                if (!isnan(each->left)) {
                    *each = box_clip(current->type->map_box(current, *each), current->to);
                }
            }
        } else if (current->type->map_points) {
            RETURN_IF_FAILED(map_outlines(current, *moved, space, error));
        }
    }
    return STOKER_OK;
}

stoker_status follow_points(trail taken, point *points, bool *gone, size_t count, workspace *space,
                            stoker_error *error) {
    for (size_t number = 0; number < taken.count && count > 0; number++) {
        const step *const current = &taken.steps[number];
        if (!current->type->map_points) {
            continue;
        }
        RETURN_IF_FAILED(current->type->map_points(current, points, count, space, error));
        for (size_t index = 0; index < count; index++) {
            const point moved = points[index];
            gone[index] |= !(moved.x >= 0 && moved.x <= current->to.width && moved.y >= 0 &&
                             moved.y <= current->to.height);
            if (!isfinite(moved.x) || !isfinite(moved.y)) {
                points[index] = (point){-1, -1};
            }
        }
    }
    return STOKER_OK;
}

bool trail_mirrors(trail taken) {
    bool mirrors = false;
    for (size_t number = 0; number < taken.count; number++) {
        mirrors ^= taken.steps[number].mirrors;
    }
    return mirrors;
}

static stoker_status check_mask_fill(double fill, stoker_dtype dtype, stoker_error *error) {
    /* Fills pass through a float. */
    const double highest = dtype == STOKER_UINT8    ? UINT8_MAX
                           : dtype == STOKER_UINT16 ? UINT16_MAX
                                                    : 0x1p24;
    const double lowest = dtype == STOKER_INT32 ? -highest : 0;
    if (dtype != STOKER_FLOAT32 && !(fill >= lowest && fill <= highest && fill == floor(fill))) {
        return FAIL(error, STOKER_INVALID,
                    "this mask's fill must be a whole number from %.0f to %.0f, not %g", lowest,
                    highest, fill);
    }
    return STOKER_OK;
}

stoker_status follow_with_mask(trail taken, stoker_shape mask, bool filled, plan *drawn,
                               workspace *space, stoker_error *error) {
    static const double background = 0;
    const size_t operations = DIVIDE_UP(taken.count, STEPS_AN_OPERATION);
    RETURN_IF_FAILED(plan_start(drawn, mask, operations, space, error));
    for (size_t number = 0; number < taken.count; number++) {
        step copy = taken.steps[number];
        if (copy.type->map_points) {
            copy.mask_fill = filled ? copy.mask_fill : &background;
            RETURN_IF_FAILED(check_mask_fill(*copy.mask_fill, mask.dtype, error));
            copy.from = drawn->shape;
            copy.to = shape_resized(mask, copy.to.width, copy.to.height);
            copy.filter = INTERPOLATION_NEAREST;
            copy.fill = (channel_numbers){copy.mask_fill, 1};
            *plan_append(drawn, copy.type, copy.to) = copy;
        }
    }
    return STOKER_OK;
}
