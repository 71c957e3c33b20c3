/* EXIF orientation: reading it, and turning an image upright. */
#ifndef STOKER_CODEC_ORIENTATION_H
#define STOKER_CODEC_ORIENTATION_H

#include "base/image.h"

enum { LAST_ORIENTATION = 8 };

/* From EXIF data, with or without its "Exif" prefix. 0 if that names none; 1 if it is invalid. */
int orientation_from_exif(stoker_bytes exif);

/* From the tiff:Orientation of an XMP packet, with the same results. As in Pillow, it counts only
 * where EXIF names none. */
int orientation_from_xmp(stoker_bytes xmp);

/* The upright image is the stored one transposed, if at all, and then mirrored. */
bool orientation_transposes(int orientation);
bool orientation_mirrors_across(int orientation);
bool orientation_mirrors_down(int orientation);

stoker_shape orientation_shape(stoker_shape stored, int orientation);

/* Where a part of the upright image is stored. */
rectangle orientation_map_back(rectangle part, stoker_shape upright, int orientation);

/* Collects stored strips into an upright image. */
typedef struct orientation_sink {
    row_sink sink;
    int orientation;
    stoker_image upright;
} orientation_sink;

stoker_status orientation_sink_init(orientation_sink *self, stoker_shape upright, int orientation,
                                    arena *memory, stoker_error *error);

#endif
