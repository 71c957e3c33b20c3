#ifndef STOKER_CODEC_BMP_H
#define STOKER_CODEC_BMP_H

#include "codec/codec.h"

/* Takes whole, uncompressed files of 8, 24 or 32 bits, where a call to the hook would cost more
 * than the decoding. It hands all others to the hook. */
extern const codec bmp_codec;

#endif
