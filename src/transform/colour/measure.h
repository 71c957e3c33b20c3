/* Statistics of a whole image, on the scale of its dtype. */
#ifndef STOKER_TRANSFORM_COLOUR_MEASURE_H
#define STOKER_TRANSFORM_COLOUR_MEASURE_H

#include "transform/step.h"

/* Over all channels. */
double measure_mean(const stoker_image *image);

/* For 1 or 3 channels. */
double measure_mean_luma(const stoker_image *image);

typedef struct level_range {
    float lowest;
    float highest;
} level_range;

/* One range a channel, in the scratch arena. */
stoker_status measure_ranges(const stoker_image *image, level_range **ranges, workspace *space,
                             stoker_error *error);

/* Counts the LEVELS of one channel of a uint8 image after another, in the scratch arena. */
stoker_status measure_histograms(const stoker_image *image, uint64_t **counts, workspace *space,
                                 stoker_error *error);

#endif
