/* Decodes a rectangle of a surveyed JPEG, entering its scan beside each row. */
#ifndef STOKER_CODEC_JPEG_REGION_H
#define STOKER_CODEC_JPEG_REGION_H

#include "base/image.h"
#include "codec/jpeg/crew.h"

/* The region is of the image scaled down by 1, 2, 4 or 8. The strips have three channels or, for a
 * grey image, may have one. */
stoker_status region_decode(crew *team, scan *image, int32_t reduction, rectangle region,
                            int32_t channels, arena *memory, row_sink *sink, stoker_error *error);

#endif
