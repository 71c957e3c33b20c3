/* The members of an archive as they are found, and the resolving of links among them. */
#ifndef STOKER_SOURCE_TAR_CATALOG_H
#define STOKER_SOURCE_TAR_CATALOG_H

#include "source/tar_header.h"

/* All zeros is an empty catalog. Until it is finished, a member's tag is its tar_type, and a
 * link's offset is the index of its target's name. */
typedef struct tar_catalog {
    text_list names;
    text_list targets;
    stoker_member *members;
    size_t member_capacity;
} tar_catalog;

/* Adds a file, a folder or a link. */
stoker_status tar_catalog_add(tar_catalog *catalog, tar_type type, const tar_member *member,
                              stoker_range data, stoker_error *error);

/* Gives each link its target's range, and each member its role. */
stoker_status tar_catalog_finish(tar_catalog *catalog, stoker_error *error);

void tar_catalog_release(tar_catalog *catalog);

#endif
