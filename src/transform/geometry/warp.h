/* What all warps share. A warp says where in its input each pixel of its output comes from. */
#ifndef STOKER_TRANSFORM_GEOMETRY_WARP_H
#define STOKER_TRANSFORM_GEOMETRY_WARP_H

#include "kernel/kernels.h"
#include "transform/operation.h"

/* Of a warp's input and output, so that coordinates fit their fixed point. */
enum { LONGEST_WARPED_SIDE = 32000 };

/* What lies beyond the input. The first five have OpenCV's numbers. */
typedef enum border {
    BORDER_CONSTANT, /* the fill, which is interpolated like any pixel */
    BORDER_REPLICATE,
    BORDER_REFLECT,
    BORDER_WRAP,
    BORDER_REFLECT_101,
    BORDER_FADED,  /* torchvision's for tensors: zeros, then a blend with the fill by coverage */
    BORDER_PILLOW, /* the fill behind a hard edge; BORDER_FADED where torchvision has a tensor */
} border;

typedef struct warp_style {
    interpolation filter;
    border edge;
    channel_numbers fill;
} warp_style;

/* From the arguments from `index` on: the filter, one of OpenCV's borders, and the fill. */
static inline warp_style operation_style(const stoker_operation *operation, size_t index) {
    const double edge = CLAMP(operation->arguments[index + 1], 0, BORDER_REFLECT_101);
    return (warp_style){(interpolation)operation_integer(operation, index), (border)edge,
                        operation_rest(operation, index + 2)};
}

/* Appends a step whose `parameters` are a copy of a struct that starts with a `border`, which is
 * set here. */
stoker_status plan_warp(plan *drawn, const step_type *type, point size, warp_style style,
                        void *parameters, size_t bytes, stoker_error *error);

static inline point shape_size(stoker_shape shape) {
    return (point){shape.width, shape.height};
}

static inline border warp_border(const step *self) {
    const border edge = *(const border *)self->parameters;
    const bool as_tensor =
        self->from.dtype != STOKER_UINT8 && self->filter != INTERPOLATION_BICUBIC;
    return edge == BORDER_PILLOW && as_tensor ? BORDER_FADED : edge;
}

/* How many pixels along each axis go into one. */
static inline int32_t warp_taps(const step *self) {
    return 1 << self->filter;
}

/* How many coordinates a row has: step->needed's width, and some that are thrown away. */
static inline size_t warp_columns(const step *self) {
    return ROUND_UP((size_t)self->needed.width, WARP_GROUP);
}

/* For map_back: the part of the input that coordinates within these bounds read. */
rectangle warp_reach(const step *self, box bounds);

/* The first member of a warp's own struct. It fills in a row of step->needed; `row` counts from
 * the top of the whole output. */
typedef struct generator {
    void (*generate)(const struct generator *self, int32_t row, coordinate_row to);
    const step *owner;
} generator;

/* One whose coordinates are a column's term plus a row's: x's and y's, for step->needed. */
typedef struct tables {
    generator base;
    int32_t *of_column[2];
    int32_t *of_row[2];
} tables;

/* All terms start as 0. */
stoker_status tables_start(tables *self, const step *owner, arena *memory, stoker_error *error);

/* A term may wrap around, so long as the sum does not. */
static inline int32_t table_term(double fixed) {
    return (int32_t)(uint32_t)(int64_t)fixed;
}

/* For apply. */
stoker_status warp_apply(const generator *source, rectangle given, stoker_image *image,
                         workspace *space, stoker_error *error);

#endif
