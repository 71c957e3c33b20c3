#include "source/zarr/index_cache.h"

#include "base/random.h"

#include <stdlib.h>
#include <time.h>

enum {
    PLACES = 1 << 14,
    MOST_BYTES = 64 << 20,
    /* A file's times move in steps, and a new file may get an old one's inode. So a key tells its
     * version from all later ones only once the file is older than a step. */
    FINE_STEP_MILLISECONDS = 20,
    COARSE_STEP_MILLISECONDS = 2000,
};

/* Whoever exchanges an index out of its place owns the place's claim on it. */
static _Atomic(shard_index *) places[PLACES];
static atomic_size_t kept_bytes;
static atomic_size_t evictions;

index_key index_key_of(const grid *array, const struct stat *file) {
    const stoker_zarr_array *const told = array->array;
    const uint64_t form =
        told->index_checksums * 4U + told->index_first * 2U + told->index_big_endian;
    return (index_key){file->st_dev,  file->st_ino,  (uint64_t)file->st_size,
                       file->st_mtim, file->st_ctim, array->chunks_in_file,
                       form};
}

static size_t size_of(const index_key *key) {
    return sizeof(shard_index) + key->chunks * sizeof(stoker_range);
}

static size_t place_of(const index_key *key) {
    return random_mix(random_mix(key->device) + key->inode) % PLACES;
}

static void replace(size_t place, shard_index *next) {
    shard_index *const old = atomic_exchange(&places[place], next);
    if (old) {
        atomic_fetch_sub(&kept_bytes, size_of(&old->key));
        shard_index_release(old);
    }
}

shard_index *shard_index_find(const index_key *key) {
    const size_t place = place_of(key);
    shard_index *const found = atomic_exchange(&places[place], NULL);
    const bool same = found && memcmp(&found->key, key, sizeof *key) == 0;
    if (same) {
        atomic_fetch_add(&found->users, 1);
    }
    if (found) {
        replace(place, found);
    }
    return same ? found : NULL;
}

shard_index *shard_index_create(const index_key *key) {
    shard_index *const self = malloc(size_of(key));
    if (self) {
        atomic_init(&self->users, 1);
        self->key = *key;
    }
    return self;
}

bool index_key_is_settled(const index_key *key) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const double age = ((double)now.tv_sec - (double)key->changed.tv_sec) * 1e3 +
                       (double)(now.tv_nsec - key->changed.tv_nsec) / 1e6;
    return age > (key->changed.tv_nsec ? FINE_STEP_MILLISECONDS : COARSE_STEP_MILLISECONDS);
}

void shard_index_keep(shard_index *self) {
    const size_t size = size_of(&self->key);
    if (size > MOST_BYTES) {
        return;
    }
    atomic_fetch_add(&kept_bytes, size);
    for (size_t tried = 0; tried < PLACES && atomic_load(&kept_bytes) > MOST_BYTES; tried++) {
        replace(atomic_fetch_add(&evictions, 1) % PLACES, NULL);
    }
    atomic_fetch_add(&self->users, 1);
    replace(place_of(&self->key), self);
}

void shard_index_release(shard_index *self) {
    if (self && atomic_fetch_sub(&self->users, 1) == 1) {
        free(self);
    }
}
