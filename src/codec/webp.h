#ifndef STOKER_CODEC_WEBP_H
#define STOKER_CODEC_WEBP_H

#include "codec/codec.h"

/* In a build without libwebp it hands every image to the hook. */
extern const codec webp_codec;

#endif
