/* Choosing and applying the prediction of each row of a PNG. */
#ifndef STOKER_CODEC_PNG_PREDICT_H
#define STOKER_CODEC_PNG_PREDICT_H

#include "base/image.h"

/* What is to be deflated, in the arena: each row as its filter's number and its residuals. */
stoker_status png_predict(const stoker_strided_image *image, arena *memory, stoker_bytes *rows,
                          stoker_error *error);

#endif
