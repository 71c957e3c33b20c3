/* Parses the input as an archive, whole and in the smallest pieces, and compares the results. */
#include "../c/check.h"
#include "stoker.h"

#include <string.h>

enum { BLOCK = 512, CHECKSUM_AT = 148, CHECKSUM_SIZE = 8 };

/* No mutation keeps a checksum right, so a block whose checksum starts with '!' is given one. */
static void mend_checksums(uint8_t *archive, size_t size) {
    for (uint8_t *block = archive; size >= BLOCK; block += BLOCK, size -= BLOCK) {
        if (block[CHECKSUM_AT] == '!') {
            memset(block + CHECKSUM_AT, ' ', CHECKSUM_SIZE);
            unsigned sum = 0;
            for (size_t i = 0; i < BLOCK; i++) {
                sum += block[i];
            }
            (void)snprintf((char *)block + CHECKSUM_AT, CHECKSUM_SIZE, "%06o", sum);
        }
    }
}

/* Each piece is a copy of just what was wanted, so that reading past it is caught. */
static stoker_status feed_in_pieces(stoker_tar *tar, stoker_bytes archive, stoker_error *error) {
    stoker_status status = STOKER_OK;
    while (status == STOKER_OK && stoker_tar_wanted(tar).size > 0) {
        const stoker_range wanted = stoker_tar_wanted(tar);
        CHECK(wanted.offset + wanted.size <= archive.size);
        uint8_t *const piece = malloc(wanted.size);
        CHECK(piece);
        memcpy(piece, archive.data + wanted.offset, wanted.size);
        status = stoker_tar_feed(tar, wanted.offset, (stoker_bytes){piece, wanted.size}, error);
        free(piece);
    }
    return status;
}

static void check_groups(stoker_strings names) {
    stoker_tar_groups groups = {
        .numbers = malloc(names.count * sizeof *groups.numbers),
        .text = malloc(names.ends[names.count - 1] + 1),
        .ends = malloc(names.count * sizeof *groups.ends),
    };
    CHECK(groups.numbers && groups.text && groups.ends);
    for (int part = STOKER_TAR_PART_NAME; part <= STOKER_TAR_PART_SUFFIX; part++) {
        stoker_error error;
        CHECK(stoker_tar_group(names, (stoker_tar_part)part, &groups, &error) == STOKER_OK);
        for (uint64_t i = 0; i < names.count; i++) {
            CHECK(groups.numbers[i] < groups.count && groups.numbers[i] <= i);
        }
    }
    free(groups.numbers);
    free(groups.text);
    free(groups.ends);
}

static void check_listings(stoker_tar_listing one, stoker_tar_listing other, size_t size) {
    CHECK(one.names.count == other.names.count);
    for (uint64_t i = 0; i < one.names.count; i++) {
        const stoker_member member = one.members[i];
        const uint64_t role = member.size_and_tag >> STOKER_MEMBER_SIZE_BITS;
        CHECK(role <= STOKER_TAR_FOLDER);
        CHECK(member.offset + (member.size_and_tag - (role << STOKER_MEMBER_SIZE_BITS)) <= size);
        CHECK(memcmp(&member, &other.members[i], sizeof member) == 0);
        CHECK(one.names.ends[i] == other.names.ends[i]);
    }
    if (one.names.count > 0) {
        check_groups(one.names);
    }
}

/* As a stream lists an archive of unknown size: from any block, and only as far as it has bytes. */
static void check_part(stoker_bytes archive) {
    const size_t start = archive.data[0] % (archive.size / BLOCK) * BLOCK;
    const stoker_bytes part = {archive.data + start, archive.size - start};
    stoker_error error;
    stoker_tar *tar = NULL;
    CHECK(stoker_tar_create(INT64_MAX, &tar, &error) == STOKER_OK);
    CHECK(stoker_tar_begin_at(tar, start, &error) == STOKER_OK);
    if (stoker_tar_feed(tar, start, part, &error) == STOKER_OK &&
        stoker_tar_end_here(tar, &error) == STOKER_OK) {
        const stoker_tar_listing listing = stoker_tar_list(tar);
        for (uint64_t i = 0; i < listing.names.count; i++) {
            const uint64_t offset = listing.members[i].offset;
            CHECK(offset == 0 || (offset > start && offset <= archive.size));
        }
    }
    stoker_tar_destroy(tar);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint8_t *const archive = malloc(size + 1);
    CHECK(archive);
    memcpy(archive, data, size);
    mend_checksums(archive, size);
    stoker_error error;
    stoker_tar *whole = NULL;
    stoker_tar *pieces = NULL;
    if (stoker_tar_create(size, &whole, &error) == STOKER_OK &&
        stoker_tar_create(size, &pieces, &error) == STOKER_OK) {
        const stoker_bytes bytes = {archive, size};
        CHECK(stoker_tar_feed(whole, 0, bytes, &error) == feed_in_pieces(pieces, bytes, &error));
        check_listings(stoker_tar_list(whole), stoker_tar_list(pieces), size);
        check_part(bytes);
    }
    stoker_tar_destroy(whole);
    stoker_tar_destroy(pieces);
    free(archive);
    return 0;
}
