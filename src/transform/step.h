/* A step: one thing that is done to an image, as plain data.
 *
 * Its type knows which part of the input a part of the output needs, how to make the pixels, and
 * where they go. A part of the output is the same, bit for bit, whichever part was asked for. */
#ifndef STOKER_TRANSFORM_STEP_H
#define STOKER_TRANSFORM_STEP_H

#include "base/image.h"
#include "base/workspace.h"

/* No side of an image, at any step, is longer; sums of a few then fit an int32. */
enum { LONGEST_SIDE = 1 << 28 };

typedef enum interpolation {
    INTERPOLATION_NEAREST,
    INTERPOLATION_BILINEAR,
    INTERPOLATION_BICUBIC,
    INTERPOLATION_LANCZOS,
    INTERPOLATION_BOX,
    INTERPOLATION_HAMMING,
    INTERPOLATION_COUNT,
} interpolation;

typedef enum pad_mode { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_SYMMETRIC, PAD_COUNT } pad_mode;

typedef enum scaling {
    SCALING_NONE,
    SCALING_MULTIPLY, /* by 1 / 255, as ToDtype does */
    SCALING_DIVIDE,   /* by 255, as ToTensor does; the last bit can differ */
    SCALING_COUNT,
} scaling;

/* One number for all channels, or one for each. They belong to the operation. */
typedef struct channel_numbers {
    const double *numbers;
    size_t count;
} channel_numbers;

typedef struct extent {
    double start;
    double length;
} extent;

/* In pixels from the image's top left corner: the first pixel's centre is (0.5, 0.5). */
typedef struct point {
    double x;
    double y;
} point;

/* In the same coordinates. One that has been dropped is all NaN. */
typedef struct box {
    double left;
    double top;
    double right;
    double bottom;
} box;

typedef struct step {
    const struct step_type *type;
    stoker_shape from;
    stoker_shape to;
    rectangle needed; /* the part of `to` that reaches the result; set by plan_narrow */
    bool mirrors;     /* it turns a left hand into a right one */

    /* A mask takes a copy of each step that moves pixels, with its own channels and dtype (int32
     * too), the nearest filter, and `mask_fill` as its fill. */
    interpolation filter;
    channel_numbers fill;
    const double *mask_fill; /* set by route_draw */

    union {
        struct {
            int32_t left;
            int32_t top;
            bool by_centres; /* boxes whose centres it leaves out are dropped */
        } crop;
        struct {
            bool horizontal;
        } flip;
        struct {
            int32_t left;
            int32_t top;
            pad_mode mode;
        } pad;
        struct {
            extent across; /* what the output covers: all of the input, unless that is a draft */
            extent down;
        } resize;
        struct {
            scaling scale;
        } convert;
        struct {
            channel_numbers mean;
            channel_numbers deviation;
        } normalize;
        const void *parameters; /* of any other type; see plan_append_with */
    };
} step;

enum { LEVELS = 256, TILE_SIDE = 8192 };

/* Any member may be left out. Memory comes from the workspace's scratch arena, and of what a
 * step takes there while it runs, only the new image outlives it. */
typedef struct step_type {
    /* The part of the input that step->needed is made from; without it, the same part. */
    rectangle (*map_back)(const step *self);

    /* Replaces the view of `given` by one of step->needed, or of all of step->to. It leaves the
     * pixels that it viewed as they are, and their stride may be anything. */
    stoker_status (*apply)(const step *self, rectangle given, stoker_image *image, workspace *space,
                           stoker_error *error);

    /* Used instead of `apply` on uint8: writes what each of a channel's LEVELS becomes, channel
     * after channel. Neighbouring maps are merged, with each other and with the writer's. Only a
     * type whose map_back is step_whole may read the image. */
    stoker_status (*tabulate)(const step *self, const stoker_image *image, uint8_t *maps,
                              workspace *space, stoker_error *error);

    /* Used instead of `apply` by a step that only paints over a rectangle, which is not empty:
     * makes the new pixels. A stride of 0 says that their rows are alike. */
    stoker_status (*patch)(const step *self, rectangle *covered, stoker_image *pixels,
                           workspace *space, stoker_error *error);

    /* Every step that moves pixels has this: it moves finite points, which may lie far outside the
     * image, with them. A point that has no place in the result becomes NaN. */
    stoker_status (*map_points)(const step *self, point *points, size_t count, workspace *space,
                                stoker_error *error);

    /* For a step where a box is not the bounds of its mapped outline. Clipping follows. */
    box (*map_box)(const step *self, box given);

    bool bends;    /* straight lines do not stay straight */
    bool by_level; /* all that `apply` depends on is inside the step and in each level by itself */
    bool by_pixel; /* `apply` changes each pixel by itself, in any part that it is given */

    /* A row costs `apply` far more memory or time than its pixels do, so it is asked for at most
     * TILE_SIDE a side at once. It has a map_back, and makes only step->needed. */
    bool tiled;
} step_type;

/* The map_back of a step that needs all of its input. */
rectangle step_whole(const step *self);

/* The map_back of a step that keeps the size, and reads this far around each pixel. */
rectangle step_neighbourhood(const step *self, int32_t across, int32_t down);

static inline double channel_number(channel_numbers given, int32_t channel) {
    return given.numbers[given.count == 1 ? 0 : channel];
}

/* Fails unless there is one number, or one a channel. */
stoker_status channel_numbers_check(channel_numbers given, stoker_shape shape, const char *what,
                                    stoker_error *error);

/* Makes an image of one colour, in which all rows are one: its stride is 0. */
stoker_status image_of_colour(channel_numbers colour, stoker_shape shape, arena *memory,
                              stoker_image *image, stoker_error *error);

#endif
