/* The fields of a tar header block, and the extended headers that override them. */
#ifndef STOKER_SOURCE_TAR_HEADER_H
#define STOKER_SOURCE_TAR_HEADER_H

#include "source/tar_text.h"

enum { TAR_BLOCK = 512 };

#define TAR_MAX_SIZE (((uint64_t)1 << STOKER_MEMBER_SIZE_BITS) - 1)

typedef enum tar_type {
    TAR_FILE,
    TAR_FOLDER,
    TAR_HARD_LINK,
    TAR_SYMBOLIC_LINK,
    TAR_DEVICE,  /* or a pipe: no data follows */
    TAR_SKIPPED, /* a volume's label or a backup's list of names: its data is of no use */
    TAR_SPARSE,
    TAR_UNKNOWN,
    /* The data of these describes the next member. */
    TAR_LONG_NAME,
    TAR_LONG_TARGET,
    TAR_PAX,
    TAR_PAX_GLOBAL,
} tar_type;

typedef struct tar_path {
    size_t length;
    char text[STOKER_TAR_MAX_NAME];
} tar_path;

/* What is known of the member being read. Extended headers come first, and what they set stays. */
typedef struct tar_member {
    tar_path name;
    tar_path target;
    uint64_t size;
    bool has_size;
    bool sparse;
} tar_member;

static inline text_view tar_path_view(const tar_path *path) {
    return (text_view){path->text, path->length};
}

static inline void tar_member_reset(tar_member *member) {
    member->name.length = 0;
    member->target.length = 0;
    member->has_size = false;
    member->sparse = false;
}

/* False if the block's checksum or size is wrong. A size may exceed TAR_MAX_SIZE. */
bool tar_header_read(const uint8_t block[TAR_BLOCK], tar_type *type, uint64_t *size);

/* Takes from the block whichever of the name and the target is not yet known. */
void tar_header_read_paths(const uint8_t block[TAR_BLOCK], tar_member *member);

/* Applies the data of an extended header of the given type. */
stoker_status tar_extension_read(tar_type type, text_view data, tar_member *member,
                                 stoker_error *error);

#endif
