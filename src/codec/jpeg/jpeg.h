#ifndef STOKER_CODEC_JPEG_JPEG_H
#define STOKER_CODEC_JPEG_JPEG_H

#include "codec/codec.h"

extern const codec jpeg_codec;

#endif
