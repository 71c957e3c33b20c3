/* Writing JPEG files through libjpeg-turbo. Its compressor's longjmp stays in this adapter. */
#ifndef STOKER_CODEC_JPEG_WRITER_H
#define STOKER_CODEC_JPEG_WRITER_H

#include "base/image.h"

enum { JPEG_LONGEST_SIDE = 65500 };

/* Writes grey or RGB uint8 as a baseline file with 4:2:0 colour, which lies in the arena. */
stoker_status jpeg_write(const stoker_strided_image *image, int32_t quality, arena *memory,
                         stoker_bytes *file, stoker_error *error);

#endif
