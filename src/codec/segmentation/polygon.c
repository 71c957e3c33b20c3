/* COCO's polygons cover what pycocotools says they do. Each edge is a digital line on a grid five
 * times as fine as the pixels. Where it steps over the middle of a column, the column enters or
 * leaves the polygon at the next pixel's centre down. */
#include "codec/segmentation/silhouette.h"

/* A column's middle lies between its fine columns MIDDLE and MIDDLE + 1. */
enum { FINE = 5, MIDDLE = 2, CORNER_BYTES = 8 };

typedef struct corner {
    int64_t x;
    int64_t y;
} corner;

static corner corner_at(stoker_bytes shape, size_t place) {
    return (corner){(int32_t)load_le32(shape.data + place),
                    (int32_t)load_le32(shape.data + place + sizeof(int32_t))};
}

static stoker_status measure(stoker_bytes *shape, stoker_shape image, rectangle *bounds,
                             workspace *space, stoker_error *error) {
    (void)image;
    (void)space;
    if (shape->size % CORNER_BYTES != 0) {
        return FAIL(error, STOKER_BAD_SAMPLE, "a polygon has an odd count of coordinates");
    }
    corner least = {INT32_MAX, INT32_MAX};
    corner most = {0, 0};
    for (size_t place = 0; place < shape->size; place += CORNER_BYTES) {
        const corner each = corner_at(*shape, place);
        least = (corner){MIN(least.x, each.x), MIN(least.y, each.y)};
        most = (corner){MAX(most.x, each.x), MAX(most.y, each.y)};
    }
    if (least.x == INT32_MIN || least.y == INT32_MIN) {
        return FAIL(error, STOKER_BAD_SAMPLE, "a polygon has a coordinate that is not finite");
    }
    const int32_t left = (int32_t)(least.x / FINE);
    const int32_t top = (int32_t)(least.y / FINE);
    *bounds = (rectangle){left, top, (int32_t)(most.x / FINE) + 1 - left,
                          (int32_t)(most.y / FINE) + 1 - top};
    return STOKER_OK;
}

/* A line's place across its longer axis, after some steps along it. */
static int64_t drift(int64_t start, double slope, int64_t steps) {
    return (int64_t)((double)start + slope * (double)steps + 0.5);
}

/* These give the upper of an edge's two fine rows on either side of the fine column `before`.
 * This edge runs to the right. */
static int64_t cross_shallow(corner from, corner to, int64_t before) {
    const double slope = (double)(to.y - from.y) / (double)(to.x - from.x);
    return drift(from.y, slope, before - from.x + (slope < 0));
}

/* This one runs down. The estimate is off only by rounding. */
static int64_t cross_steep(corner from, corner to, int64_t before) {
    const int64_t length = to.y - from.y;
    const double slope = (double)(to.x - from.x) / (double)length;
    const bool starts_right = from.x > before;
    int64_t steps = (int64_t)(((double)(before - from.x) + 0.5) / slope);
    while (steps > 0 && (drift(from.x, slope, steps) > before) != starts_right) {
        steps--;
    }
    while (steps + 1 < length && (drift(from.x, slope, steps + 1) > before) == starts_right) {
        steps++;
    }
    return from.y + steps;
}

static void trace_edge(corner a, corner b, const silhouette *marks) {
    const corner left = a.x < b.x ? a : b;
    const corner right = a.x < b.x ? b : a;
    const corner upper = a.y < b.y ? a : b;
    const corner lower = a.y < b.y ? b : a;
    const bool steep = lower.y - upper.y > right.x - left.x;
    const int64_t end = marks->area.left + marks->area.width;
    int64_t column = MAX(DIVIDE_UP(left.x - MIDDLE, FINE), marks->area.left);
    for (; column < end && column * FINE + MIDDLE < right.x; column++) {
        const int64_t before = column * FINE + MIDDLE;
        const int64_t row =
            steep ? cross_steep(upper, lower, before) : cross_shallow(left, right, before);
        silhouette_cross(marks, column, DIVIDE_UP(row - MIDDLE, FINE));
    }
}

static stoker_status trace(stoker_bytes shape, stoker_shape image, const silhouette *marks,
                           const workspace *space, stoker_error *error) {
    (void)image;
    for (size_t place = 0; place < shape.size; place += CORNER_BYTES) {
        RETURN_IF_FAILED(workspace_check(space, error));
        const size_t previous = (place ? place : shape.size) - CORNER_BYTES;
        trace_edge(corner_at(shape, previous), corner_at(shape, place), marks);
    }
    return STOKER_OK;
}

const tracer polygon_tracer = {measure, trace};
