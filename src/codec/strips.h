/* Pushing a region in strips, for codecs that can reach any of its rows. A sink checks for
 * cancelling after each strip, so one huge strip would delay that. */
#ifndef STOKER_CODEC_STRIPS_H
#define STOKER_CODEC_STRIPS_H

#include "codec/codec.h"

stoker_status push_in_strips(row_sink *sink, const stoker_image *image, stoker_error *error);

/* Writes `count` pixels of one of the image's rows, from the column `left` on. */
typedef void row_maker(const void *context, int32_t row, size_t left, size_t count, uint8_t *to);

/* The pixels have the job's channels and type. */
stoker_status push_made_rows(const codec_job *job, rectangle region, row_maker *make,
                             const void *context, row_sink *sink, stoker_error *error);

#endif
