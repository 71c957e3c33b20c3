/* The indexes of the shards that the process has read lately. It takes no lock, so a fork may come
 * at any moment, and it keeps no file open. */
#ifndef STOKER_SOURCE_ZARR_INDEX_CACHE_H
#define STOKER_SOURCE_ZARR_INDEX_CACHE_H

#include "source/zarr/index.h"

#include <stdatomic.h>
#include <sys/stat.h>

/* One version of a file, and the way in which its index was read. */
typedef struct index_key {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    struct timespec modified;
    struct timespec changed;
    uint64_t chunks;
    uint64_t form;
} index_key;

typedef struct shard_index {
    atomic_size_t users;
    index_key key;
    shard_mark mark;
    stoker_range ranges[];
} shard_index;

index_key index_key_of(const grid *array, const struct stat *file);

/* These two give one that the caller is to release, or NULL. A new one has only its key. */
shard_index *shard_index_find(const index_key *key);
shard_index *shard_index_create(const index_key *key);

/* Whether any change to the file from now on would change its key. */
bool index_key_is_settled(const index_key *key);

/* Offers the cache a finished one, whose key was settled before it was read. */
void shard_index_keep(shard_index *self);

void shard_index_release(shard_index *self); /* NULL is fine */

#endif
