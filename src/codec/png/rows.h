/* Reading a region of a PNG, row by row and pass by pass. */
#ifndef STOKER_CODEC_PNG_ROWS_H
#define STOKER_CODEC_PNG_ROWS_H

#include "codec/codec.h"
#include "codec/png/inflate.h"

/* Inflates the whole image, which finds any damage, but unfilters only what the region needs. */
stoker_status png_read_region(const png_file *file, png_inflater *inflater, const codec_job *job,
                              rectangle region, row_sink *sink, stoker_error *error);

#endif
