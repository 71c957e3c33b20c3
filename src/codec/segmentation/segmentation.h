/* Rasterises the objects of one COCO image, as python/stoker/_sources/coco/shapes.py packs them.
 * The encoding is private. It has no signature: only a recipe's `content` leads here.
 *
 * Its numbers are uint32. First come the image's height and width, and how many objects and classes
 * there are. Each shape then has its kind, its object's plane and class number, its size in bytes,
 * and those bytes (see silhouette.h). An object may have several shapes. Later ones lie on top.
 *
 * Planes are decoded as bits, eight to a channel, so that transforms have an eighth of the work. */
#ifndef STOKER_CODEC_SEGMENTATION_SEGMENTATION_H
#define STOKER_CODEC_SEGMENTATION_SEGMENTATION_H

#include "codec/codec.h"

static inline bool holds_objects(stoker_decode_options options) {
    return options.content >= STOKER_CONTENT_OBJECT_PLANES;
}

/* It has no `matches` and no state. */
extern const codec segmentation_codec;

#endif
