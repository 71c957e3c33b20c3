/* JPEG: our own decoder for regular files, and libjpeg-turbo for the rest. */
#ifndef STOKER_CODEC_JPEG_JPEG_H
#define STOKER_CODEC_JPEG_JPEG_H

#include "codec/codec.h"
#include "codec/jpeg/store.h"

extern const codec jpeg_codec;

/* Where an image's entry points may be found, in this order. */
typedef struct entry_sources {
    stoker_bytes record; /* from a stored index; may be empty */
    entry_store *store;  /* may be NULL */
    uint64_t sample;
} entry_sources;

/* Parses a JPEG's headers and looks its entry points up. If that leaves it
 * unsurveyed it waits, with at most MOST_WAITING in all, and jpeg_survey must be called while it is
 * still in `memory`. NULL if memory is short. */
scan *jpeg_prepare(void **state, stoker_bytes encoded, uint64_t max_pixels, entry_sources sources,
                   arena *memory);

/* Surveys the waiting images and stores their entry points. After a failure an image stays
 * unsurveyed, and the failure comes again, to be reported, when it is opened. */
void jpeg_survey(void *state, arena *memory, const workspace *space);

#endif
