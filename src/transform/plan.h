/* A plan: what one sample's transforms will do, drawn before any pixel is touched.
 *
 * An operation draws its parameters and appends steps. A step is plain data; its kind knows which
 * part of its input a part of its output needs, and how to make the pixels. */
#ifndef STOKER_TRANSFORM_PLAN_H
#define STOKER_TRANSFORM_PLAN_H

#include "base/image.h"
#include "base/random.h"
#include "base/workspace.h"

/* No side of an image, at any step, is longer; sums of a few then fit an int32. */
enum { LONGEST_SIDE = 1 << 28 };

typedef enum step_kind {
    STEP_CROP,
    STEP_FLIP,
    STEP_PAD,
    STEP_RESIZE,
    STEP_CONVERT,
    STEP_NORMALIZE,
    STEP_KIND_COUNT,
} step_kind;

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

typedef struct step {
    step_kind kind;
    stoker_shape from;
    stoker_shape to;
    rectangle needed; /* the part of `to` that reaches the result; set by plan_narrow */
    union {
        struct {
            int32_t left;
            int32_t top;
        } crop;
        struct {
            bool horizontal;
        } flip;
        struct {
            int32_t left;
            int32_t top;
            pad_mode mode;
            channel_numbers fill;
        } pad;
        struct {
            interpolation filter;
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
    };
} step;

typedef struct plan {
    step *steps;
    size_t count;
    stoker_shape shape; /* after the last step */
    bool channels_first;
    rectangle region; /* the part of the input that is needed; set by plan_narrow */
} plan;

/* Draws for the operations up to the first that calls the hook, and says how many those are. */
stoker_status plan_draw(plan *drawn, stoker_shape shape, bool channels_first,
                        const stoker_operation *operations, size_t count, uint64_t key,
                        arena *memory, size_t *taken, stoker_error *error);

/* Maps the whole result back, step by step, to the region of the input. */
void plan_narrow(plan *drawn);

/* The first step that is not a crop: those before it are done once the plan is narrowed. */
size_t plan_first_working_step(const plan *drawn);

/* The part of its input that step `index` is given. */
static inline rectangle plan_given(const plan *drawn, size_t index) {
    return index == 0 ? drawn->region : drawn->steps[index - 1].needed;
}

/* ---- For the files that implement operations and steps ---- */

enum { STEPS_AN_OPERATION = 4 };

/* Appends a step whose result has this shape, for the caller to fill in. */
step *plan_append(plan *drawn, step_kind kind, stoker_shape to);

typedef struct step_type {
    /* The part of the input that step->needed is made from. NULL for a step that treats each
     * level by itself, the same wherever it lies. */
    rectangle (*map_back)(const step *self);

    /* Replaces the view of `given` by one of step->needed, leaving the pixels that it viewed.
     * NULL where the two are the same pixels. */
    stoker_status (*apply)(const step *self, rectangle given, stoker_image *image, arena *memory,
                           stoker_error *error);
} step_type;

extern const step_type crop_step;
extern const step_type flip_step;
extern const step_type pad_step;
extern const step_type resize_step;
extern const step_type convert_step;
extern const step_type normalize_step;

const step_type *step_type_of(const step *self);

/* The rectangle lies inside the plan's shape. */
void plan_crop(plan *drawn, rectangle kept);
stoker_status plan_resize(plan *drawn, double width, double height, interpolation filter,
                          stoker_error *error);

typedef struct margins {
    int32_t left;
    int32_t top;
    int32_t right;
    int32_t bottom;
} margins;

/* A negative margin crops. */
stoker_status plan_pad(plan *drawn, margins added, pad_mode mode, channel_numbers fill,
                       stoker_error *error);

static inline double channel_number(channel_numbers given, int32_t channel) {
    return given.numbers[given.count == 1 ? 0 : channel];
}

/* Fails unless there is one number, or one a channel. */
stoker_status channel_numbers_check(channel_numbers given, stoker_shape shape, const char *what,
                                    stoker_error *error);

#endif
