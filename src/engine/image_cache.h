/* Decoded images, kept in memory up to a budget.
 *
 * The first to come stay: an epoch visits every sample once, so evicting one for another would
 * gain nothing. */
#ifndef STOKER_ENGINE_IMAGE_CACHE_H
#define STOKER_ENGINE_IMAGE_CACHE_H

#include "stoker.h"

#include <stdatomic.h>

typedef struct cache_budget {
    uint64_t limit;
    _Atomic uint64_t used;
} cache_budget;

typedef struct cached_image {
    stoker_shape shape;
    _Alignas(max_align_t) uint8_t pixels[];
} cached_image;

/* One column's. */
typedef struct image_cache image_cache;

typedef struct cache_place {
    image_cache *cache;
    uint64_t sample;
} cache_place;

/* Borrows the budget. NULL if memory is short. */
image_cache *image_cache_create(uint64_t samples, cache_budget *budget);
void image_cache_destroy(image_cache *self);

/* NULL if it is not there. */
const cached_image *image_cache_find(cache_place place);

/* Room for an image, to be published or cancelled. NULL if the budget has none. */
cached_image *image_cache_reserve(image_cache *self, stoker_shape shape);
void image_cache_cancel(image_cache *self, cached_image *image);

/* Returns the image that is now in that place: another worker's, if that one came first. */
const cached_image *image_cache_publish(cache_place place, cached_image *image);

#endif
