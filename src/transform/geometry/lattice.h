/* A smooth field of displacements, interpolated from nodes some pixels apart. */
#ifndef STOKER_TRANSFORM_GEOMETRY_LATTICE_H
#define STOKER_TRANSFORM_GEOMETRY_LATTICE_H

#include "transform/geometry/warp.h"

/* Node n lies at (n + 0.5) * spacing. */
typedef struct lattice_axis {
    int32_t spacing;
    int32_t taps; /* 4 is Catmull and Rom's spline; 6 and 8 are Gaussians */
    double sigma; /* a Gaussian's, in nodes */
} lattice_axis;

/* The first member of such a step's parameters. */
typedef struct lattice {
    border edge;
    lattice_axis across;
    lattice_axis down;

    /* Writes the displacements of a run of nodes, which may lie outside the image. */
    void (*read_nodes)(const step *self, int32_t row, int32_t first, int32_t count, float *x,
                       float *y);
} lattice;

stoker_status lattice_apply(const step *self, rectangle given, stoker_image *image,
                            workspace *space, stoker_error *error);

/* A source_function. */
point lattice_source(const step *self, point target);

#endif
