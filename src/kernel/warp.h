/* Kernels that move pixels. The rules of kernels.h hold.
 *
 * A warp makes a row in three stages: its coordinates in the source, their places in memory, and
 * the pixels. So that no loop has a tail, each `count` is a multiple of WARP_GROUP. */
#ifndef STOKER_KERNEL_WARP_H
#define STOKER_KERNEL_WARP_H

#include "base/image.h"

enum {
    WARP_BITS = 16, /* of a coordinate's fraction */
    WARP_ONE = 1 << WARP_BITS,
    WARP_FARTHEST = 32760, /* pixels; coordinates beyond are brought back to this */
    WARP_GROUP = 16,
    WARP_SLACK = 16, /* bytes that a sampler may read past a place, and spoil past its output */
    BILINEAR_BITS = 7,
    CUBIC_BITS = 11,
};

/* Fixed point, from the source's top left corner: the first pixel's centre is at a half. */
typedef struct coordinate_row {
    int32_t *x;
    int32_t *y;
    size_t count;
} coordinate_row;

/* A function of the column. */
typedef struct warp_line {
    float start;
    float slope;
} warp_line;

/* One row of a projection, in pixels: x and y are each divided by the depth. */
typedef struct projected_row {
    warp_line x;
    warp_line y;
    warp_line depth;
} projected_row;

/* A pixel's distance from the centre grows by 1 + square * r^2 + fourth * r^4. */
typedef struct lens_row {
    float centre_x;
    float centre_y;
    float from_x; /* column 0, from the centre */
    float from_y;
    float unit_x; /* what a pixel adds to r */
    float unit_y;
    float square;
    float fourth;
} lens_row;

/* A weighted sum of `taps` rows. */
typedef struct row_mix {
    const float *first;
    size_t stride;
    const float *weights;
    size_t taps;
} row_mix;

/* Spreads a row of nodes over cells of `spacing` pixels; each cell starts one node later. */
typedef struct node_spread {
    const float *weights; /* for each tap, ROUND_UP(spacing, SPREAD_GROUP) of them */
    size_t taps;
    size_t spacing;
} node_spread;

/* The pull of one of a thin plate's pins, along a row of nodes. */
typedef struct pin_row {
    warp_line across; /* from the pin to a node */
    float down;
    float pull_x;
    float pull_y;
} pin_row;

/* The coordinates from `low` on, and less than `span` past it. */
typedef struct warp_range {
    int32_t low;
    uint32_t span;
} warp_range;

typedef struct warp_window {
    warp_range x;
    warp_range y;
} warp_window;

/* Where the source lies in memory. Each of these numbers of bytes fits 32 bits. */
typedef struct warp_layout {
    warp_window window; /* other coordinates get the offset 0 */
    int32_t origin_x; /* the least whose first tap is the first pixel; under 2^15 pixels before the
                         window's end */
    int32_t origin_y;
    uint32_t pixel_bytes;
    uint32_t stride;
} warp_layout;

typedef struct place_row {
    uint32_t *offsets;   /* of each pixel's first tap */
    uint32_t *fractions; /* x's in the low half and y's in the high; NULL for nearest */
    size_t count;
} place_row;

typedef struct warp_source {
    const uint8_t *pixels;
    size_t stride;
    size_t pixel_bytes;
    bool rounds;     /* to the nearest level; otherwise down, as Pillow does */
    float sharpness; /* minus the slope of the cubic filter, one pixel from its middle */
} warp_source;

typedef void warp_sampler(const warp_source *from, place_row places, uint8_t *to);

typedef struct warp_kernels {
    /* Sums wrap around. */
    void (*offset)(const int32_t *from, int32_t added, size_t count, int32_t *to);
    void (*project)(const projected_row *row, int32_t first_column, coordinate_row to);
    void (*distort)(const lens_row *row, int32_t first_column, coordinate_row to);

    /* Adds a line to the mix, in pixels. It has 4, 6 or MOST_MIXED_ROWS taps. */
    void (*displace)(const row_mix *mix, warp_line line, size_t count, int32_t *to);

    /* Spoils up to SPREAD_GROUP numbers past the last cell. */
    void (*spread)(const node_spread *spread, const float *nodes, size_t cells, float *to);

    /* Adds the pull times d log d, where d is the squared distance. */
    void (*pull)(const pin_row *pin, size_t count, float *x, float *y);

    /* These bring coordinates into a range. Its ends are whole pixels apart for `repeat`. */
    void (*clamp)(warp_range range, size_t count, int32_t *coordinates);
    void (*repeat)(warp_range range, bool mirrored, size_t count, int32_t *coordinates);

    /* Writes 1 for what is inside the outer window but not the inner, and 0 for the rest. */
    void (*mark_rim)(warp_window outer, warp_window inner, coordinate_row row, uint8_t *marks);

    void (*locate)(const warp_layout *layout, coordinate_row row, place_row to);

    warp_sampler *nearest; /* any dtype */
    warp_sampler *bilinear;
    warp_sampler *bicubic;

    /* Any dtype. */
    void (*transpose)(const stoker_image *from, const stoker_image *to);
} warp_kernels;

enum { MOST_MIXED_ROWS = 8, SPREAD_GROUP = 8 };

/* clang-format off */
#define WARP_FAMILIES(X, level) \
    X(coordinates, level) \
    X(bilinear, level) \
    X(gather, level)
/* clang-format on */

/* The weights of the four taps around a place that is `fraction` past the second. */
ALWAYS_INLINE void cubic_weights(float fraction, float sharpness, float weights[4]) {
    const float rest = 1 - fraction;
    const float dip = sharpness * fraction * rest;
    const float rise = fraction * fraction * (3 - 2 * fraction);
    weights[0] = -dip * rest;
    weights[3] = -dip * fraction;
    weights[1] = 1 - rise - weights[3];
    weights[2] = rise - weights[0];
}

#endif
