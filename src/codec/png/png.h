#ifndef STOKER_CODEC_PNG_PNG_H
#define STOKER_CODEC_PNG_PNG_H

#include "codec/codec.h"

extern const codec png_codec;

#endif
