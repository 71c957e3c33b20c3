/* The planes of a few rows of MCUs under a region, and their way from there to strips of pixels. */
#ifndef STOKER_CODEC_JPEG_BAND_H
#define STOKER_CODEC_JPEG_BAND_H

#include "base/status.h"
#include "codec/jpeg/frame.h"
#include "kernel/kernels.h"

typedef struct band {
    const frame *header;
    int32_t side;  /* of a block, in pixels: 8 unless the image is scaled down */
    int32_t width; /* of the image, at that scale */
    int32_t height;
    rectangle region;
    rectangle mcus; /* under the region, and under the chroma that upsampling blends into it */
    int32_t most_rows;
    int32_t top; /* its rows of MCUs */
    int32_t rows;

    /* Each plane also has a line above its first, and columns to spare on both sides. */
    uint8_t *planes[MOST_COMPONENTS];
    ptrdiff_t strides[MOST_COMPONENTS];
    uint16_t *upsampled[2];
    stoker_image strip;
} band;

/* Makes it the first band. The strips have one channel or three. */
stoker_status band_init(band *self, const frame *header, int32_t reduction, rectangle region,
                        int32_t channels, arena *memory, stoker_error *error);

/* Where the blocks of one of its MCUs go. Their quantizers are left as they are. */
void band_places(const band *self, int32_t column, int32_t row, block_place *places);

/* Once all of its MCUs are there: pushes the rows that they complete, and becomes the next band,
 * which after the last has no rows. */
stoker_status band_deliver(band *self, row_sink *sink, stoker_error *error);

#endif
