/* For codecs that have a whole region before they can push any of it. */
#ifndef STOKER_CODEC_STRIPS_H
#define STOKER_CODEC_STRIPS_H

#include "base/image.h"
#include "base/numbers.h"
#include "base/status.h"

/* A sink checks for cancelling after each strip, so one huge strip would delay that. */
static inline stoker_status push_in_strips(row_sink *sink, const stoker_image *image,
                                           stoker_error *error) {
    enum { TALLEST_STRIP = 64 };
    for (int32_t top = 0; top < image->shape.height;) {
        const int32_t count = MIN(image->shape.height - top, TALLEST_STRIP);
        const stoker_image strip = image_rows(image, top, count);
        RETURN_IF_FAILED(sink->push(sink, &strip, top, error));
        top += count;
    }
    return STOKER_OK;
}

#endif
