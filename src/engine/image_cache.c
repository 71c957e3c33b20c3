#include "engine/image_cache.h"

#include "base/image.h"

#include <stdlib.h>

struct image_cache {
    cache_budget *budget;
    uint64_t samples;
    _Atomic(cached_image *) images[];
};

image_cache *image_cache_create(uint64_t samples, cache_budget *budget) {
    image_cache *const self = calloc(1, sizeof *self + samples * sizeof self->images[0]);
    if (self) {
        self->budget = budget;
        self->samples = samples;
    }
    return self;
}

void image_cache_destroy(image_cache *self) {
    for (uint64_t sample = 0; self && sample < self->samples; sample++) {
        free(atomic_load(&self->images[sample]));
    }
    free(self);
}

const cached_image *image_cache_find(cache_place place) {
    return atomic_load(&place.cache->images[place.sample]);
}

static size_t footprint(stoker_shape shape) {
    return sizeof(cached_image) + shape_bytes(shape);
}

cached_image *image_cache_reserve(image_cache *self, stoker_shape shape) {
    const size_t size = footprint(shape);
    uint64_t used = atomic_load(&self->budget->used);
    do {
        if (size > self->budget->limit - used) {
            return NULL;
        }
    } while (!atomic_compare_exchange_weak(&self->budget->used, &used, used + size));
    cached_image *const image = malloc(size);
    if (image) {
        image->shape = shape;
    } else {
        atomic_fetch_sub(&self->budget->used, size);
    }
    return image;
}

void image_cache_cancel(image_cache *self, cached_image *image) {
    atomic_fetch_sub(&self->budget->used, footprint(image->shape));
    free(image);
}

const cached_image *image_cache_publish(cache_place place, cached_image *image) {
    cached_image *earlier = NULL;
    if (atomic_compare_exchange_strong(&place.cache->images[place.sample], &earlier, image)) {
        return image;
    }
    image_cache_cancel(place.cache, image);
    return earlier;
}
