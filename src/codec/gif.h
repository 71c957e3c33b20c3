#ifndef STOKER_CODEC_GIF_H
#define STOKER_CODEC_GIF_H

#include "codec/codec.h"

/* Takes files whose first frame has a palette and fills the screen, and hands others to the hook.
 */
extern const codec gif_codec;

#endif
