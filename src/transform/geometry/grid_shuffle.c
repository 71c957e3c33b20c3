/* Albumentations' RandomGridShuffle: tiles change places with others of their size. */
#include "transform/operation.h"

#include <math.h>

enum { MOST_TILES_A_SIDE = 256 };

typedef struct tile {
    rectangle from;
    rectangle to;
} tile;

typedef struct jigsaw {
    tile *tiles;
    size_t count;
} jigsaw;

/* False if step->needed has none of the tile; otherwise, narrows it to what that has. */
static bool narrow(const step *self, tile *given) {
    const rectangle to = rectangle_overlap(given->to, self->needed);
    const rectangle from = {given->from.left + to.left - given->to.left,
                            given->from.top + to.top - given->to.top, to.width, to.height};
    *given = (tile){from, to};
    return to.width > 0 && to.height > 0;
}

static rectangle map_back(const step *self) {
    const jigsaw *const pieces = self->parameters;
    rectangle all = {0};
    for (size_t index = 0; index < pieces->count; index++) {
        tile part = pieces->tiles[index];
        if (narrow(self, &part)) {
            all = all.width ? rectangle_around(all, part.from) : part.from;
        }
    }
    return all;
}

static stoker_status apply(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error) {
    const jigsaw *const pieces = self->parameters;
    const stoker_image whole = *image;
    const stoker_shape shape = shape_resized(self->to, self->needed.width, self->needed.height);
    RETURN_IF_FAILED(image_allocate(&space->scratch, shape, image, error));
    for (size_t index = 0; index < pieces->count; index++) {
        tile part = pieces->tiles[index];
        if (narrow(self, &part)) {
            const stoker_image from = image_view(&whole, rectangle_within(part.from, given));
            const stoker_image to = image_view(image, rectangle_within(part.to, self->needed));
            image_copy(&from, &to);
        }
    }
    return STOKER_OK;
}

static point shift_of(const tile *self) {
    return (point){self->to.left - self->from.left, self->to.top - self->from.top};
}

/* A point outside the image is in no tile, and stays. */
static point place_of(const step *self, point given) {
    const jigsaw *const pieces = self->parameters;
    const point inner = {given.x - (given.x == self->from.width),
                         given.y - (given.y == self->from.height)};
    for (const tile *each = pieces->tiles; each < pieces->tiles + pieces->count; each++) {
        const rectangle from = each->from;
        if (inner.x >= from.left && inner.x < from.left + from.width && inner.y >= from.top &&
            inner.y < from.top + from.height) {
            return (point){given.x + shift_of(each).x, given.y + shift_of(each).y};
        }
    }
    return given;
}

static stoker_status map_points(const step *self, point *points, size_t count, workspace *space,
                                stoker_error *error) {
    for (size_t index = 0; index < count; index++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        points[index] = place_of(self, points[index]);
    }
    return STOKER_OK;
}

/* The bounds of all its pieces. */
static box map_box(const step *self, box given) {
    const jigsaw *const pieces = self->parameters;
    box bounds = {NAN, NAN, NAN, NAN};
    for (const tile *each = pieces->tiles; each < pieces->tiles + pieces->count; each++) {
        const rectangle from = each->from;
        const box piece = {MAX(given.left, from.left), MAX(given.top, from.top),
                           MIN(given.right, from.left + from.width),
                           MIN(given.bottom, from.top + from.height)};
        if (piece.left < piece.right && piece.top < piece.bottom) {
            const point shift = shift_of(each);
            bounds = (box){fmin(bounds.left, piece.left + shift.x),
                           fmin(bounds.top, piece.top + shift.y),
                           fmax(bounds.right, piece.right + shift.x),
                           fmax(bounds.bottom, piece.bottom + shift.y)};
        }
    }
    return bounds;
}

static const step_type shuffle_step = {
    .map_back = map_back, .apply = apply, .map_points = map_points, .map_box = map_box};

/* The pixels that do not divide evenly go, one each, to parts chosen at random. */
static void draw_cuts(int32_t side, int32_t parts, random_stream *random, int32_t *cuts) {
    uint64_t spare = (uint64_t)(side % parts);
    cuts[0] = 0;
    for (int32_t part = 0; part < parts; part++) {
        const bool longer = random_below(random, (uint64_t)(parts - part)) < spare;
        spare -= longer;
        cuts[part + 1] = cuts[part] + side / parts + longer;
    }
}

enum { ROWS, COLUMNS };

static stoker_status draw(const stoker_operation *operation, random_stream *random, plan *drawn,
                          stoker_error *error) {
    const int32_t rows = operation_integer(operation, ROWS);
    const int32_t columns = operation_integer(operation, COLUMNS);
    if (MAX(rows, columns) > MOST_TILES_A_SIDE) {
        return FAIL(error, STOKER_INVALID, "a shuffled grid has at most %d tiles a side",
                    MOST_TILES_A_SIDE);
    }
    const stoker_shape shape = drawn->shape;
    jigsaw pieces = {arena_allocate(&drawn->space->scratch, (size_t)rows, columns * sizeof(tile)),
                     0};
    if (!pieces.tiles) {
        return FAIL_NO_MEMORY(error);
    }
    int32_t tops[MOST_TILES_A_SIDE + 1] = {0};
    int32_t lefts[MOST_TILES_A_SIDE + 1] = {0};
    draw_cuts(shape.height, rows, random, tops);
    draw_cuts(shape.width, columns, random, lefts);
    /* The tiles have up to four sizes. Those of each are shuffled as they are added. */
    for (int32_t size = 0; size < 4; size++) {
        const size_t first = pieces.count;
        for (int32_t index = 0; index < rows * columns; index++) {
            const int32_t *const left = &lefts[index % columns];
            const int32_t *const top = &tops[index / columns];
            const rectangle place = {left[0], top[0], left[1] - left[0], top[1] - top[0]};
            if (place.width == shape.width / columns + size % 2 &&
                place.height == shape.height / rows + size / 2) {
                tile *const added = &pieces.tiles[pieces.count++];
                tile *const other =
                    &pieces.tiles[first + random_below(random, pieces.count - first)];
                *added = (tile){place, place};
                added->from = other->from;
                other->from = place;
            }
        }
    }
    return plan_append_with(drawn, &shuffle_step, shape, &pieces, sizeof pieces, error);
}

/* Arguments: the rows and the columns. */
const operation_type grid_shuffle_operation = {"grid_shuffle", "ss", draw};
