/* A plan: what one sample's transforms will do, drawn before any pixel is touched.
 *
 * An operation draws its parameters and appends steps. */
#ifndef STOKER_TRANSFORM_PLAN_H
#define STOKER_TRANSFORM_PLAN_H

#include "base/random.h"
#include "transform/step.h"

typedef struct box_list {
    box *boxes;
    size_t count;
} box_list;

/* Whose arithmetic the operations being drawn have: a version of torchvision's, or Pillow 13's. */
typedef enum imitation {
    IMITATING_NONE,
    IMITATING_V1,
    IMITATING_V2,
    IMITATING_PILLOW_13,
} imitation;

typedef struct plan {
    step *steps;
    size_t count;
    size_t earlier;     /* steps before `steps` in the same array, which led up to a hook */
    stoker_shape shape; /* after the last step */
    bool channels_first;
    imitation imitating;
    rectangle region; /* the part of the input that is needed; set by plan_narrow */
    box_list boxes;   /* as they were before all steps; NULL unless the sample has that field */
    workspace *space;
} plan;

/* An empty plan, with room for the steps of so many operations and for a final conversion. */
stoker_status plan_start(plan *drawn, stoker_shape shape, size_t operations, workspace *space,
                         stoker_error *error);

/* Goes on, with no steps, from an image that the hook made. */
void plan_resume(plan *drawn, stoker_shape shape, bool channels_first);

/* Maps a part of the result back, step by step, to the region of the input. */
void plan_narrow(plan *drawn, rectangle needed);

/* The first step that is not a crop: those before it are done once the plan is narrowed. */
size_t plan_first_working_step(const plan *drawn);

/* The part of its input that step `index` is given. */
static inline rectangle plan_given(const plan *drawn, size_t index) {
    return index == 0 ? drawn->region : drawn->steps[index - 1].needed;
}

/* ---- For the files that implement operations ---- */

enum { STEPS_AN_OPERATION = 7 };

/* Whether torchvision would have a uint8 tensor here. It has other arithmetic for that than
 * Pillow's, which a uint8 image gets otherwise. */
static inline bool plan_imitates_byte_tensor(const plan *drawn) {
    return (drawn->imitating == IMITATING_V1 || drawn->imitating == IMITATING_V2) &&
           drawn->channels_first && drawn->shape.dtype == STOKER_UINT8;
}

/* Appends a step whose result has this shape, for the caller to fill in. */
step *plan_append(plan *drawn, const step_type *type, stoker_shape to);

/* The same, with a copy of some plain data as its `parameters`. */
stoker_status plan_append_with(plan *drawn, const step_type *type, stoker_shape to,
                               const void *parameters, size_t size, stoker_error *error);

static inline step *plan_last(const plan *drawn) {
    return &drawn->steps[drawn->count - 1];
}

extern const step_type crop_step;
extern const step_type flip_step;
extern const step_type resize_step;

/* The rectangle lies inside the plan's shape. */
void plan_crop(plan *drawn, rectangle kept);
void plan_flip(plan *drawn, bool horizontal);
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

enum { PAD_OUTSIDE = -1 };

/* Which of `side` inputs shows at a place that may lie beyond them. Mirrors repeat, as in NumPy. */
int32_t pad_source(int32_t place, int32_t side, pad_mode mode);

#endif
