/* Writing PNG files. */
#ifndef STOKER_CODEC_PNG_WRITER_H
#define STOKER_CODEC_PNG_WRITER_H

#include "base/image.h"

/* All zeros is a new one. It keeps its compressor from one image to the next. */
typedef struct png_writer {
    void *compressor;
} png_writer;

/* The image is within the limits of stoker_encode. The file lies in the arena. */
stoker_status png_write(png_writer *self, const stoker_strided_image *image, arena *memory,
                        stoker_bytes *file, stoker_error *error);

void png_writer_release(png_writer *self);

#endif
