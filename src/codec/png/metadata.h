/* Finding a PNG's orientation in the places where Pillow does. */
#ifndef STOKER_CODEC_PNG_METADATA_H
#define STOKER_CODEC_PNG_METADATA_H

#include "codec/png/chunks.h"

/* Keeps the chunk if it is of a kind that can name an orientation. */
void png_metadata_note(png_metadata *found, png_chunk chunk);

/* 1 to 8. Unreadable metadata names none, which gives 1. */
stoker_status png_metadata_orientation(const png_metadata *found, arena *memory, int *orientation,
                                       stoker_error *error);

#endif
