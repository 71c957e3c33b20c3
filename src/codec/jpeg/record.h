/* A JPEG's entry points as a stored index has them, which docs/stored-index.md describes. Users
 * keep these records, so unlike store.h's they state their spacing, and their meaning is fixed. */
#ifndef STOKER_CODEC_JPEG_RECORD_H
#define STOKER_CODEC_JPEG_RECORD_H

#include "codec/jpeg/scan.h"

size_t record_size(const scan *image);

/* For a ready image. */
void record_write(const scan *image, stoker_bytes file, uint8_t *record);

/* Makes an unsurveyed image ready, if the record is whole and was made from this very file. */
void record_load(stoker_bytes record, stoker_bytes file, scan *image, arena *memory);

#endif
