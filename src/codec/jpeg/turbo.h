/* Any JPEG, through libjpeg-turbo. This adapter is the only user of its longjmp. */
#ifndef STOKER_CODEC_JPEG_TURBO_H
#define STOKER_CODEC_JPEG_TURBO_H

#include "codec/codec.h"

typedef struct turbo turbo;

/* NULL if memory is short. */
turbo *turbo_create(void);
void turbo_destroy(turbo *self);

/* As a codec's, but the orientation is left to the caller. */
stoker_status turbo_open(turbo *self, codec_job *job, stoker_error *error);
stoker_status turbo_decode(turbo *self, rectangle region, row_sink *sink, stoker_error *error);

#endif
