/* JPEG: our own decoder for regular files, and libjpeg-turbo for the rest. */
#ifndef STOKER_CODEC_JPEG_JPEG_H
#define STOKER_CODEC_JPEG_JPEG_H

#include "codec/codec.h"
#include "codec/jpeg/store.h"

extern const codec jpeg_codec;

/* Parses a JPEG's headers and looks its entry points up; `store` may be NULL. If that leaves it
 * unsurveyed it waits, with at most MOST_WAITING in all, and jpeg_survey must be called while it is
 * still in `memory`. NULL if memory is short. */
scan *jpeg_prepare(void **state, stoker_bytes encoded, uint64_t max_pixels, entry_store *store,
                   uint64_t sample, arena *memory);

/* Surveys the waiting images and stores their entry points. After a failure an image stays
 * unsurveyed, and the failure comes again, to be reported, when it is opened. */
void jpeg_survey(void *state, arena *memory, const workspace *space);

#endif
