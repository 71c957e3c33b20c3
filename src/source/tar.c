/* Walks an archive from header to header. It reads nothing itself. */
#include "base/status.h"
#include "source/tar_catalog.h"

#include <inttypes.h>
#include <stdlib.h>

typedef enum tar_step { STEP_HEADER, STEP_EXTENSION, STEP_PADDING, STEP_DONE } tar_step;

struct stoker_tar {
    uint64_t size;
    tar_step step;
    stoker_range wanted;
    tar_type extension;   /* in STEP_EXTENSION, what the wanted bytes are */
    bool member_expected; /* an extended header has been read, and its member has not */
    uint64_t end_mark;    /* in STEP_PADDING, where the zeros began */
    tar_member member;
    tar_catalog catalog;
};

static bool is_zero(const uint8_t *bytes, size_t size) {
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static stoker_status fail_not_tar(stoker_error *error) {
    return FAIL(error, STOKER_BAD_SAMPLE, "it is not a tar archive, or its start is damaged");
}

static stoker_status fail_in_header(const stoker_tar *tar, stoker_error *error) {
    return FAIL(error, STOKER_BAD_SAMPLE,
                "it is truncated: it ends at byte %" PRIu64 ", in a header", tar->size);
}

static stoker_status want_header(stoker_tar *tar, uint64_t offset, stoker_error *error) {
    if (offset == tar->size && !tar->member_expected) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "it has no end mark, so it is truncated or its writer was not closed; if you "
                    "know it to be whole, add the mark with truncate -s +1024");
    }
    if (offset + TAR_BLOCK > tar->size) {
        return fail_in_header(tar, error);
    }
    tar->step = STEP_HEADER;
    tar->wanted = (stoker_range){offset, TAR_BLOCK};
    return STOKER_OK;
}

stoker_status stoker_tar_begin_at(stoker_tar *tar, uint64_t offset, stoker_error *error) {
    if (tar->step != STEP_HEADER || tar->wanted.offset != 0 || offset > tar->size) {
        return FAIL(error, STOKER_INVALID, "the tar parser cannot begin at byte %" PRIu64, offset);
    }
    return want_header(tar, offset, error);
}

stoker_status stoker_tar_end_here(stoker_tar *tar, stoker_error *error) {
    if (tar->step != STEP_DONE) {
        RETURN_IF_FAILED(tar_catalog_finish(&tar->catalog, error));
        tar->step = STEP_DONE;
        tar->wanted.size = 0;
    }
    return STOKER_OK;
}

static stoker_status want_padding(stoker_tar *tar, uint64_t offset, stoker_error *error) {
    tar->step = STEP_PADDING;
    tar->wanted = (stoker_range){offset, MIN(tar->size - offset, TAR_BLOCK)};
    return tar->wanted.size == 0 ? stoker_tar_end_here(tar, error) : STOKER_OK;
}

/* Stopping at the first zeros, as most readers do, would silently lose whatever follows them. */
static stoker_status take_padding(stoker_tar *tar, const uint8_t *bytes, stoker_error *error) {
    const uint64_t end = tar->wanted.offset + tar->wanted.size;
    if (!is_zero(bytes, tar->wanted.size)) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "data follows the end mark at byte %" PRIu64 ", so it is damaged or was joined "
                    "with cat; join archives with tar --concatenate",
                    tar->end_mark);
    }
    if (end - tar->end_mark > STOKER_TAR_MAX_PADDING) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "it has over %" PRIu64 " MiB of zeros from byte %" PRIu64
                    " on, like an unfinished download",
                    STOKER_TAR_MAX_PADDING >> 20, tar->end_mark);
    }
    return want_padding(tar, end, error);
}

static stoker_status want_extension(stoker_tar *tar, tar_type type, stoker_range data,
                                    stoker_error *error) {
    if (data.size > STOKER_TAR_MAX_PAX) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "the extended header at byte %" PRIu64 " is over the limit of %" PRIu64 " MiB",
                    tar->wanted.offset, STOKER_TAR_MAX_PAX >> 20);
    }
    if (data.size > tar->size - data.offset) {
        return fail_in_header(tar, error);
    }
    tar->member_expected |= type != TAR_PAX_GLOBAL;
    if (data.size == 0) {
        return want_header(tar, data.offset, error);
    }
    tar->step = STEP_EXTENSION;
    tar->extension = type;
    tar->wanted = data;
    return STOKER_OK;
}

static stoker_status take_extension(stoker_tar *tar, const uint8_t *bytes, stoker_error *error) {
    const text_view data = {(const char *)bytes, tar->wanted.size};
    /* No checksum covers this data. Taken as empty, it would leave the member a shortened name. */
    if (bytes[0] == 0) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the extended header at byte %" PRIu64 " is damaged",
                    tar->wanted.offset);
    }
    RETURN_IF_FAILED(tar_extension_read(tar->extension, data, &tar->member, error));
    return want_header(tar, tar->wanted.offset + ROUND_UP(data.length, TAR_BLOCK), error);
}

static stoker_status check_member(const stoker_tar *tar, tar_type type, stoker_range data,
                                  stoker_error *error) {
    const text_view name = tar_path_view(&tar->member.name);
    if (type == TAR_SPARSE || tar->member.sparse) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "%.*s is stored as a sparse file; make the archive without --sparse",
                    TEXT_SHOWN(name));
    }
    if (type == TAR_UNKNOWN) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "%.*s continues another volume, or is of an unknown type", TEXT_SHOWN(name));
    }
    if (data.size > TAR_MAX_SIZE) {
        return FAIL(error, STOKER_BAD_SAMPLE, "%.*s is over the limit of 256 TiB",
                    TEXT_SHOWN(name));
    }
    if (ROUND_UP(data.size, TAR_BLOCK) > tar->size - data.offset) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "it is truncated: it ends at byte %" PRIu64 ", in the member %.*s", tar->size,
                    TEXT_SHOWN(name));
    }
    return STOKER_OK;
}

static stoker_status take_member(stoker_tar *tar, tar_type type, stoker_range data,
                                 stoker_error *error) {
    tar_member *const member = &tar->member;
    if (type != TAR_FILE && type != TAR_SKIPPED) {
        data.size = 0;
    } else if (member->has_size) {
        data.size = member->size;
    }
    RETURN_IF_FAILED(check_member(tar, type, data, error));
    /* Before ustar, only its slash marked a folder. */
    const size_t length = member->name.length;
    if (type == TAR_FILE && length > 0 && member->name.text[length - 1] == '/') {
        type = TAR_FOLDER;
    }
    if (type != TAR_DEVICE && type != TAR_SKIPPED) {
        RETURN_IF_FAILED(tar_catalog_add(&tar->catalog, type, member, data, error));
    }
    tar_member_reset(member);
    tar->member_expected = false;
    return want_header(tar, data.offset + ROUND_UP(data.size, TAR_BLOCK), error);
}

static stoker_status take_header(stoker_tar *tar, const uint8_t *block, stoker_error *error) {
    const uint64_t offset = tar->wanted.offset;
    stoker_range data = {offset + TAR_BLOCK, 0};
    if (!tar->member_expected && is_zero(block, TAR_BLOCK)) {
        tar->end_mark = offset;
        return want_padding(tar, data.offset, error);
    }
    tar_type type;
    if (!tar_header_read(block, &type, &data.size)) {
        return offset == 0 ? fail_not_tar(error)
                           : FAIL(error, STOKER_BAD_SAMPLE,
                                  "the header at byte %" PRIu64 " is damaged", offset);
    }
    if (type >= TAR_LONG_NAME) {
        return want_extension(tar, type, data, error);
    }
    tar_header_read_paths(block, &tar->member);
    return take_member(tar, type, data, error);
}

static stoker_status take_wanted(stoker_tar *tar, const uint8_t *bytes, stoker_error *error) {
    switch (tar->step) {
    case STEP_HEADER:
        return take_header(tar, bytes, error);
    case STEP_EXTENSION:
        return take_extension(tar, bytes, error);
    default:
        return take_padding(tar, bytes, error);
    }
}

stoker_status stoker_tar_create(uint64_t archive_size, stoker_tar **tar, stoker_error *error) {
    *tar = NULL;
    if (archive_size > INT64_MAX) {
        return FAIL(error, STOKER_INVALID, "no archive is %" PRIu64 " bytes long", archive_size);
    }
    if (archive_size < TAR_BLOCK) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "it has only %" PRIu64 " bytes, so it is truncated or not a tar archive",
                    archive_size);
    }
    *tar = calloc(1, sizeof **tar);
    if (!*tar) {
        return FAIL_NO_MEMORY(error);
    }
    (*tar)->size = archive_size;
    return want_header(*tar, 0, error);
}

void stoker_tar_destroy(stoker_tar *tar) {
    if (tar) {
        tar_catalog_release(&tar->catalog);
        free(tar);
    }
}

stoker_range stoker_tar_wanted(const stoker_tar *tar) {
    return tar->wanted;
}

static bool covers_wanted(const stoker_tar *tar, uint64_t offset, stoker_bytes bytes) {
    const stoker_range wanted = tar->wanted;
    return wanted.size > 0 && offset <= wanted.offset &&
           wanted.offset - offset + wanted.size <= bytes.size;
}

stoker_status stoker_tar_feed(stoker_tar *tar, uint64_t offset, stoker_bytes bytes,
                              stoker_error *error) {
    if (!covers_wanted(tar, offset, bytes)) {
        return FAIL(error, STOKER_INVALID, "these are not the bytes that the tar parser wants");
    }
    do {
        RETURN_IF_FAILED(take_wanted(tar, bytes.data + (tar->wanted.offset - offset), error));
    } while (covers_wanted(tar, offset, bytes));
    return STOKER_OK;
}

stoker_tar_listing stoker_tar_list(const stoker_tar *tar) {
    if (tar->step != STEP_DONE) {
        return (stoker_tar_listing){0};
    }
    return (stoker_tar_listing){text_list_view(&tar->catalog.names), tar->catalog.members};
}
