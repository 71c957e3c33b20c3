/* Reading an image whose pixels lie anywhere. */
#ifndef STOKER_CODEC_STRIDED_H
#define STOKER_CODEC_STRIDED_H

#include "base/image.h"

/* Copies a row of uint8 or uint16 without its gaps. */
void strided_copy_row(const stoker_strided_image *image, int32_t row, uint8_t *to);

#endif
