/* The diamond-square method, as Albumentations has it.
 *
 * A grid of 3 by 3 is refined until it covers the image, which takes its top left corner. Each
 * round moves the old points too, counts what lies beyond the grid as 0, and is then stretched to
 * run from 0 to 1. */
#include "transform/effect/plasma_pattern.h"

#include "base/random.h"
#include "kernel/kernels.h"

#include <math.h>

enum { FIRST_SIDE = 3 };

/* Of a larger grid only the part under the image is made, so that a sliver needs little memory. */
enum { LARGEST_WHOLE_SIDE = 257 };

/* Rows are padded to a multiple of this, so that no kernel has a tail. */
enum { GROUP = 8 };

/* Beyond these the noise is all of a pattern or none of it. */
static const double least_amplitude = 1e-20;
static const double most_amplitude = 1e20;

/* What one round works with. Rows of corners and of centres have one pitch, and are followed by at
 * least one 0. A row of zeros lies above the centres, and below both. */
typedef struct lattice {
    float *corners;
    float *centres;
    float *noise; /* for two rows */
    size_t pitch;
    uint64_t key;
    float amplitude;
} lattice;

/* Each row of corners has noise for itself, for its centres, and for two rows of points between. */
enum { CORNER_NOISE, CENTRE_NOISE, BETWEEN_NOISE, NOISE_ROWS = BETWEEN_NOISE + 2 };

static void draw_noise(const lattice *self, size_t row, size_t kind, size_t rows) {
    kernels_get()->effect.uniform(self->key, (row * NOISE_ROWS + kind) * self->pitch,
                                  rows * self->pitch, self->noise);
}

static void clear(float *values, size_t count) {
    memset(values, 0, count * sizeof *values);
}

static void make_corners(const lattice *self, const plasma_pattern *coarse, size_t row) {
    float *const corners = self->corners + row * self->pitch;
    draw_noise(self, row, CORNER_NOISE, 1);
    kernels_get()->effect.plasma_corners(coarse->values + row * coarse->pitch, coarse->scale,
                                         coarse->offset, self->noise, self->amplitude,
                                         coarse->width, corners);
    clear(corners + coarse->width, self->pitch - coarse->width);
}

static void make_centres(const lattice *self, size_t width, size_t row) {
    const float *const above = self->corners + row * self->pitch;
    const float *const below = above + self->pitch;
    float *const centres = self->centres + row * self->pitch;
    const plasma_points points = {
        {above, above + 1, below, below + 1}, self->noise, self->amplitude};
    draw_noise(self, row, CENTRE_NOISE, 1);
    kernels_get()->effect.plasma_centres(&points, self->pitch, centres);
    clear(centres + width - 1, self->pitch - (width - 1));
}

/* Writes the row through these corners, and the one through the centres below them. The second
 * starts with the 0 before its centres, which lands on the padding of the first. */
static void make_rows(const lattice *self, size_t row, float *to) {
    const effect_kernels *const effect = &kernels_get()->effect;
    const size_t pitch = self->pitch;
    const float *const corners = self->corners + row * pitch;
    const float *const centres = self->centres + row * pitch;
    const plasma_points upper = {
        {corners, corners + 1, centres - pitch, centres}, self->noise, self->amplitude};
    const plasma_points lower = {
        {centres - 1, centres, corners, corners + pitch}, self->noise + pitch, self->amplitude};
    draw_noise(self, row, BETWEEN_NOISE, 2);
    effect->plasma_between(&upper, pitch, to);
    effect->plasma_between(&lower, pitch, to + 2 * pitch - 1);
}

/* Replaces the pattern by one with 2 side - 1 points a side. */
static stoker_status refine(plasma_pattern *pattern, uint64_t key, double amplitude,
                            workspace *space, stoker_error *error) {
    arena *const memory = &space->scratch;
    const size_t height = pattern->height;
    const size_t pitch = ROUND_UP(pattern->width + 1, GROUP);
    float *const fine = arena_allocate(memory, 2 * height, 2 * pitch * sizeof *fine);
    const arena_mark kept = arena_now(memory);
    float *const rows = arena_allocate(memory, 2 * height + 3, pitch * sizeof *rows);
    if (!fine || !rows) {
        return FAIL_NO_MEMORY(error);
    }
    float *const centres = rows + (height + 1) * pitch;
    const lattice work = {rows, centres, centres + height * pitch, pitch, key, (float)amplitude};
    clear(centres - pitch, pitch);
    clear(centres + (height - 1) * pitch, pitch);
    for (size_t row = 0; row < height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        make_corners(&work, pattern, row);
    }
    for (size_t row = 0; row < height; row++) {
        RETURN_IF_FAILED(workspace_check(space, error));
        if (row + 1 < height) {
            make_centres(&work, pattern->width, row);
        }
        make_rows(&work, row, fine + row * 4 * pitch);
    }
    arena_rewind(memory, kept);
    *pattern = (plasma_pattern){fine, 2 * pitch, 2 * pattern->width - 1, 2 * height - 1, 1, 0};
    return STOKER_OK;
}

/* A flat pattern becomes 0. */
static void stretch(plasma_pattern *pattern) {
    const effect_kernels *const effect = &kernels_get()->effect;
    float bounds[2] = {pattern->values[0], pattern->values[0]};
    for (size_t row = 0; row < pattern->height; row++) {
        effect->widen_bounds(pattern->values + row * pattern->pitch, pattern->width, bounds);
    }
    const float range = bounds[1] - bounds[0];
    pattern->scale = range > least_amplitude ? 1 / range : 0;
    pattern->offset = -bounds[0] * pattern->scale;
}

/* Keeps the points that the image needs, with so many rounds to go. A cut grid makes 2 side - 2
 * sound points a side, so a margin of 2 lasts; the third is for rounding down. */
static void trim(plasma_pattern *pattern, stoker_shape shape, int rounds) {
    const size_t margin = rounds > 0 ? 3 : 0;
    pattern->width = MIN(pattern->width, ((size_t)shape.width >> rounds) + margin);
    pattern->height = MIN(pattern->height, ((size_t)shape.height >> rounds) + margin);
}

stoker_status plasma_pattern_make(plasma_pattern *pattern, stoker_shape shape, double roughness,
                                  uint64_t key, workspace *space, stoker_error *error) {
    float *const first = arena_allocate(&space->scratch, FIRST_SIDE, FIRST_SIDE * sizeof *first);
    if (!first) {
        return FAIL_NO_MEMORY(error);
    }
    kernels_get()->effect.uniform(key, 0, (size_t)FIRST_SIDE * FIRST_SIDE, first);
    *pattern = (plasma_pattern){first, FIRST_SIDE, FIRST_SIDE, FIRST_SIDE, 2, -1};
    int rounds = 0;
    while ((2 << rounds) + 1 < MAX(shape.width, shape.height)) {
        rounds++;
    }
    double amplitude = 1;
    for (int round = 0; round < rounds; round++) {
        if (round > 0) {
            stretch(pattern);
        }
        if (round == rounds - 1 || (4 << round) + 1 > LARGEST_WHOLE_SIDE) {
            trim(pattern, shape, rounds - round);
        }
        RETURN_IF_FAILED(
            refine(pattern, random_derive(key, (uint64_t)round), amplitude, space, error));
        amplitude = CLAMP(amplitude * roughness, least_amplitude, most_amplitude);
    }
    trim(pattern, shape, 0);
    stretch(pattern);
    return STOKER_OK;
}
