#include "codec/strips.h"

#include "base/numbers.h"

enum { STRIP_ROWS = 16 };

stoker_status push_in_strips(row_sink *sink, const stoker_image *image, stoker_error *error) {
    for (int32_t top = 0; top < image->shape.height;) {
        const stoker_image strip =
            image_rows(image, top, MIN(image->shape.height - top, STRIP_ROWS));
        RETURN_IF_FAILED(sink->push(sink, &strip, top, error));
        top += strip.shape.height;
    }
    return STOKER_OK;
}

stoker_status push_made_rows(const codec_job *job, rectangle region, row_maker *make,
                             const void *context, row_sink *sink, stoker_error *error) {
    const stoker_shape shape =
        shape_resized(job->shape, region.width, MIN(region.height, STRIP_ROWS));
    stoker_image strip;
    RETURN_IF_FAILED(image_allocate(&job->space->scratch, shape, &strip, error));
    for (int32_t top = 0; top < region.height; top += strip.shape.height) {
        strip.shape.height = MIN(region.height - top, STRIP_ROWS);
        for (int32_t row = 0; row < strip.shape.height; row++) {
            make(context, region.top + top + row, (size_t)region.left, (size_t)region.width,
                 image_row(&strip, row));
        }
        RETURN_IF_FAILED(sink->push(sink, &strip, top, error));
    }
    return STOKER_OK;
}
