#include "transform/geometry/inverse.h"

#include <math.h>

enum {
    MOST_ROUNDS = 30,
    MOST_HALVINGS = 8,
    SEARCH_CELLS = 12,
    FINE_SEARCH_CELLS = 47,
    MESH_CELLS = 32
};

/* In pixels of the input. */
static const double CLOSE_ENOUGH = 0.01;
static const double FARTHEST_MISS = 0.5;

typedef struct search {
    const step *owner;
    source_function *source_of;
    point wanted;
} search;

typedef struct guess {
    point place;
    point error;
    double miss;
} guess;

static guess try_place(const search *self, point place) {
    if (!isfinite(place.x + place.y)) {
        return (guess){place, {0, 0}, INFINITY};
    }
    const point source = self->source_of(self->owner, place);
    const point error = {source.x - self->wanted.x, source.y - self->wanted.y};
    return (guess){place, error, fabs(error.x) + fabs(error.y)};
}

static point newton_move(const search *self, guess from) {
    const double nudge = 0.125;
    const point right = try_place(self, (point){from.place.x + nudge, from.place.y}).error;
    const point below = try_place(self, (point){from.place.x, from.place.y + nudge}).error;
    const point across = {right.x - from.error.x, right.y - from.error.y};
    const point down = {below.x - from.error.x, below.y - from.error.y};
    const double area = (across.x * down.y - across.y * down.x) / nudge;
    return (point){(from.error.y * down.x - from.error.x * down.y) / area,
                   (from.error.x * across.y - from.error.y * across.x) / area};
}

static guess refine(const search *self, guess best) {
    for (int round = 0; round < MOST_ROUNDS && best.miss > CLOSE_ENOUGH; round++) {
        point move = newton_move(self, best);
        guess next = best;
        for (int halving = 0; halving < MOST_HALVINGS && !(next.miss < best.miss); halving++) {
            next = try_place(self, (point){best.place.x + move.x, best.place.y + move.y});
            move = (point){move.x / 2, move.y / 2};
        }
        if (!(next.miss < best.miss)) {
            break;
        }
        best = next;
    }
    return best;
}

static point mesh_point(box area, int cells, int column, int row) {
    return (point){area.left + (area.right - area.left) * column / cells,
                   area.top + (area.bottom - area.top) * row / cells};
}

static guess best_in(const search *self, box area, int cells) {
    guess best = {.miss = INFINITY};
    for (int row = 0; row <= cells; row++) {
        for (int column = 0; column <= cells; column++) {
            const guess next = try_place(self, mesh_point(area, cells, column, row));
            best = next.miss < best.miss ? next : best;
        }
    }
    return best;
}

static bool shows(const step *self, point place) {
    return place.x >= 0 && place.x <= self->to.width && place.y >= 0 && place.y <= self->to.height;
}

static point place_of(const step *self, source_function *source_of, double reach, point wanted) {
    const search task = {self, source_of, wanted};
    guess found = refine(&task, try_place(&task, wanted));
    if (!(found.miss <= CLOSE_ENOUGH && shows(self, found.place))) {
        const box area = {fmax(wanted.x - reach, 0), fmax(wanted.y - reach, 0),
                          fmin(wanted.x + reach, self->to.width),
                          fmin(wanted.y + reach, self->to.height)};
        guess other = refine(&task, best_in(&task, area, SEARCH_CELLS));
        /* Beside a fold, the best start may lead to a near miss. */
        if (other.miss > FARTHEST_MISS && found.miss > FARTHEST_MISS) {
            other = refine(&task, best_in(&task, area, FINE_SEARCH_CELLS));
        }
        const bool better =
            other.miss <= FARTHEST_MISS && (shows(self, other.place) || found.miss > FARTHEST_MISS);
        found = better ? other : found;
    }
    return found.miss <= FARTHEST_MISS ? found.place : (point){NAN, NAN};
}

stoker_status inverse_points(const step *self, source_function *source_of, double reach,
                             point *points, size_t count, const workspace *space,
                             stoker_error *error) {
    for (size_t index = 0; index < count; index++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        points[index] = place_of(self, source_of, reach, points[index]);
    }
    return STOKER_OK;
}

static void include(box *bounds, point place) {
    *bounds = (box){fmin(bounds->left, place.x), fmin(bounds->top, place.y),
                    fmax(bounds->right, place.x), fmax(bounds->bottom, place.y)};
}

typedef struct mesh_node {
    point place;
    point source;
} mesh_node;

/* Narrows shares[0] to shares[1] of the way from `start` to `end` to what lies within limits. */
static bool clip_shares(double start, double end, double low, double high, double shares[2]) {
    if (!(MAX(start, end) >= low && MIN(start, end) <= high)) {
        return false;
    }
    if (start != end) {
        const double at_low = (low - start) / (end - start);
        const double at_high = (high - start) / (end - start);
        shares[0] = fmax(shares[0], fmin(at_low, at_high));
        shares[1] = fmin(shares[1], fmax(at_low, at_high));
    }
    return shares[0] <= shares[1];
}

/* Includes the part of a mesh's edge that shows the box. */
static void include_edge(box *bounds, box given, mesh_node start, mesh_node end) {
    double shares[2] = {0, 1};
    if (clip_shares(start.source.x, end.source.x, given.left, given.right, shares) &&
        clip_shares(start.source.y, end.source.y, given.top, given.bottom, shares)) {
        for (size_t index = 0; index < 2; index++) {
            include(bounds, (point){start.place.x + (end.place.x - start.place.x) * shares[index],
                                    start.place.y + (end.place.y - start.place.y) * shares[index]});
        }
    }
}

box inverse_box(const step *self, source_function *source_of, box given) {
    box bounds = {NAN, NAN, NAN, NAN};
    const box whole = {0, 0, self->to.width, self->to.height};
    mesh_node latest[MESH_CELLS + 1];
    for (int row = 0; row <= MESH_CELLS; row++) {
        for (int column = 0; column <= MESH_CELLS; column++) {
            const point place = mesh_point(whole, MESH_CELLS, column, row);
            const mesh_node node = {place, source_of(self, place)};
            if (row > 0) {
                include_edge(&bounds, given, latest[column], node);
            }
            if (column > 0) {
                include_edge(&bounds, given, latest[column - 1], node);
            }
            latest[column] = node;
        }
    }
    /* The corners, or the whole box, may lie between the mesh's lines. */
    for (int corner = 0; corner < 4; corner++) {
        const point wanted = mesh_point(given, 1, corner % 2, corner / 2);
        const point place = place_of(self, source_of, INFINITY, wanted);
        if (shows(self, place)) {
            include(&bounds, place);
        }
    }
    return bounds;
}
