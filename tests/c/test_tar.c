/* The tar parser, on headers that no convenient writer makes. */
#include "check.h"
#include "stoker.h"

#include <string.h>

enum { BLOCK = 512, MOST_BLOCKS = 32 };

#define SIZE_MASK (((uint64_t)1 << STOKER_MEMBER_SIZE_BITS) - 1)

/* Only headers are stored, so an archive may be of any size; the rest reads as zeros. */
typedef struct archive {
    uint8_t blocks[MOST_BLOCKS][BLOCK];
    uint64_t offsets[MOST_BLOCKS];
    size_t count;
    uint64_t size;
} archive;

static uint8_t *add_block(archive *made) {
    made->offsets[made->count] = made->size;
    made->size += BLOCK;
    return made->blocks[made->count++];
}

static void seal(uint8_t *header, bool as_signed) {
    memset(header + 148, ' ', 8);
    int sum = 0;
    for (size_t i = 0; i < BLOCK; i++) {
        sum += as_signed ? (int8_t)header[i] : header[i];
    }
    (void)snprintf((char *)header + 148, 8, "%06o", (unsigned)sum & 0777777);
}

static uint8_t *add_header(archive *made, char type, const char *name, uint32_t size) {
    uint8_t *const header = add_block(made);
    memcpy(header, name, strlen(name) + 1);
    (void)snprintf((char *)header + 124, 12, "%011o", size);
    header[156] = (uint8_t)type;
    memcpy(header + 257, "ustar", sizeof "ustar");
    seal(header, false);
    return header;
}

static uint8_t *add_file(archive *made, const char *name, uint32_t size) {
    uint8_t *const header = add_header(made, '0', name, size);
    made->size += (uint64_t)(size + BLOCK - 1) / BLOCK * BLOCK;
    return header;
}

static void add_link(archive *made, char type, const char *name, const char *target) {
    uint8_t *const header = add_header(made, type, name, 0);
    memcpy(header + 157, target, strlen(target) + 1);
    seal(header, false);
}

static void add_extension(archive *made, char type, const char *data) {
    add_header(made, type, "extension", (uint32_t)strlen(data));
    memcpy(add_block(made), data, strlen(data) + 1);
}

/* Ends the archive, and feeds it exactly as the parser asks. */
static stoker_status parse(const archive *made, stoker_tar **tar, stoker_error *error) {
    static const uint8_t zeros[BLOCK];
    const uint64_t size = made->size + 2 * (uint64_t)BLOCK;
    stoker_status status = stoker_tar_create(size, tar, error);
    while (status == STOKER_OK && stoker_tar_wanted(*tar).size > 0) {
        const stoker_range wanted = stoker_tar_wanted(*tar);
        CHECK(wanted.size <= BLOCK && wanted.offset + wanted.size <= size);
        stoker_bytes bytes = {zeros, wanted.size};
        for (size_t i = 0; i < made->count; i++) {
            bytes.data = made->offsets[i] == wanted.offset ? made->blocks[i] : bytes.data;
        }
        status = stoker_tar_feed(*tar, wanted.offset, bytes, error);
    }
    return status;
}

static stoker_tar *accepted(const archive *made, uint64_t members) {
    stoker_tar *tar;
    stoker_error error;
    CHECK(parse(made, &tar, &error) == STOKER_OK);
    CHECK(stoker_tar_list(tar).names.count == members);
    return tar;
}

/* Also empties the archive for the next case. */
static void check_refused(archive *made, const char *cause) {
    stoker_tar *tar;
    stoker_error error;
    CHECK(parse(made, &tar, &error) == STOKER_BAD_SAMPLE);
    CHECK(strstr(error.message, cause));
    stoker_tar_destroy(tar);
    memset(made, 0, sizeof *made);
}

static bool has(const stoker_tar *tar, size_t index, const char *name, stoker_range range,
                stoker_tar_role role) {
    const stoker_tar_listing listing = stoker_tar_list(tar);
    const uint64_t start = index ? listing.names.ends[index - 1] : 0;
    const stoker_member member = listing.members[index];
    return listing.names.ends[index] - start == strlen(name) &&
           memcmp(listing.names.text + start, name, strlen(name)) == 0 &&
           member.offset == range.offset && (member.size_and_tag & SIZE_MASK) == range.size &&
           member.size_and_tag >> STOKER_MEMBER_SIZE_BITS == role;
}

static void test_large_sizes(void) {
    const uint64_t large = (uint64_t)1 << 40;
    archive made = {0};
    uint8_t *const header = add_header(&made, '0', "a.bin", 0);
    memset(header + 124, 0, 12);
    header[124] = 0x80;
    header[130] = 1;
    seal(header, false);
    made.size += large;
    add_extension(&made, 'x', "22 size=1099511627776\n");
    add_header(&made, '0', "b.bin", 0);
    made.size += large;
    add_file(&made, "c.bin", 3);
    stoker_tar *const tar = accepted(&made, 3);
    CHECK(has(tar, 0, "a.bin", (stoker_range){512, large}, STOKER_TAR_DATA));
    CHECK(has(tar, 1, "b.bin", (stoker_range){large + 2048, large}, STOKER_TAR_DATA));
    CHECK(has(tar, 2, "c.bin", (stoker_range){2 * large + 2560, 3}, STOKER_TAR_DATA));
    stoker_tar_destroy(tar);

    header[125] = 1;
    seal(header, false);
    check_refused(&made, "limit of 256 TiB");
}

static void test_old_and_odd_headers(void) {
    archive made = {0};
    seal(add_file(&made, "caf\xe9.txt", 0), true);
    add_header(&made, '\0', "old/", 0);
    add_header(&made, '5', "sized", 4096);
    uint8_t *const gnu = add_file(&made, "gnu.txt", 0);
    memcpy(gnu + 257, "ustar  ", sizeof "ustar  ");
    memcpy(gnu + 345, "14000000000", sizeof "14000000000");
    memcpy(gnu + 124, "        0  ", sizeof "        0  ");
    seal(gnu, false);
    add_header(&made, '6', "pipe.txt", 0);
    add_extension(&made, 'g', "18 comment=abcdef\n");
    stoker_tar *const tar = accepted(&made, 4);
    CHECK(has(tar, 0, "caf\xe9.txt", (stoker_range){512, 0}, STOKER_TAR_DATA));
    CHECK(has(tar, 1, "old/", (stoker_range){1024, 0}, STOKER_TAR_FOLDER));
    CHECK(has(tar, 2, "sized", (stoker_range){1536, 0}, STOKER_TAR_FOLDER));
    CHECK(has(tar, 3, "gnu.txt", (stoker_range){2048, 0}, STOKER_TAR_DATA));
    stoker_tar_destroy(tar);
}

static void test_links(void) {
    archive made = {0};
    add_link(&made, '2', "d/early.txt", "../d/./chain.txt");
    add_file(&made, "./a.txt", 1);
    add_link(&made, '1', "first.txt", "a.txt");
    add_file(&made, "a.txt", 2);
    add_link(&made, '2', "d/chain.txt", "../a.txt");
    add_link(&made, '1', "a.txt", "a.txt");
    stoker_tar *const tar = accepted(&made, 6);
    CHECK(has(tar, 0, "d/early.txt", (stoker_range){2560, 2}, STOKER_TAR_DATA));
    CHECK(has(tar, 2, "first.txt", (stoker_range){1024, 1}, STOKER_TAR_DATA));
    CHECK(has(tar, 4, "d/chain.txt", (stoker_range){2560, 2}, STOKER_TAR_DATA));
    CHECK(has(tar, 5, "a.txt", (stoker_range){0, 0}, STOKER_TAR_JUNK));
    stoker_tar_destroy(tar);

    add_link(&made, '2', "out.txt", "../a.txt");
    check_refused(&made, "out.txt is a link");
    add_link(&made, '2', "x.txt", "y.txt");
    add_link(&made, '2', "y.txt", "x.txt");
    check_refused(&made, "x.txt is a link");
    add_link(&made, '1', "early.txt", "late.txt");
    add_file(&made, "late.txt", 1);
    check_refused(&made, "early.txt is a link");
}

static void test_refusals(void) {
    static const char *const records[] = {"9 path=a",
                                          "99 path=a\n",
                                          "0 path=a\n",
                                          "8 patha\n",
                                          "x path=a\n",
                                          "11 size=-1\n",
                                          "18446744073709551641 a=b\n"};
    archive made = {0};
    for (size_t i = 0; i < sizeof records / sizeof *records; i++) {
        add_extension(&made, 'x', records[i]);
        add_file(&made, "a.txt", 0);
        check_refused(&made, "pax header is damaged");
    }
    add_extension(&made, 'g', "9 path=a\n");
    check_refused(&made, "global");
    add_extension(&made, 'L', "name.txt");
    check_refused(&made, "header at byte 1024 is damaged");
    add_header(&made, 'x', "extension", STOKER_TAR_MAX_PAX + 1);
    check_refused(&made, "over the limit");
    add_header(&made, 'L', "extension", 200);
    add_block(&made);
    add_file(&made, "shortened", 0);
    check_refused(&made, "extended header at byte 512 is damaged");
    add_header(&made, 'M', "rest.bin", 0);
    check_refused(&made, "another volume");
}

static void test_feeding_the_wrong_bytes(void) {
    static const uint8_t zeros[2 * BLOCK];
    stoker_tar *tar;
    stoker_error error;
    CHECK(stoker_tar_create(sizeof zeros, &tar, &error) == STOKER_OK);
    CHECK(stoker_tar_feed(tar, 0, (stoker_bytes){zeros, BLOCK - 1}, &error) == STOKER_INVALID);
    CHECK(stoker_tar_feed(tar, 1, (stoker_bytes){zeros, BLOCK + 1}, &error) == STOKER_INVALID);
    stoker_tar_destroy(tar);
}

static void check_groups(stoker_tar_part part, const char *text, const uint32_t numbers[3]) {
    static const char all[] = "./a.b/c.seg.PNG"
                              "a.b/c.png"
                              "C.Seg.png";
    static const uint64_t ends[] = {15, 24, 33};
    uint32_t found_numbers[3];
    char found_text[sizeof all];
    uint64_t found_ends[3];
    stoker_tar_groups groups = {found_numbers, found_text, found_ends, 0};
    stoker_error error;
    CHECK(stoker_tar_group((stoker_strings){all, ends, 3}, part, &groups, &error) == STOKER_OK);
    CHECK(memcmp(found_numbers, numbers, sizeof found_numbers) == 0);
    CHECK(found_ends[groups.count - 1] == strlen(text));
    CHECK(memcmp(found_text, text, strlen(text)) == 0);
}

int main(void) {
    test_large_sizes();
    test_old_and_odd_headers();
    test_links();
    test_refusals();
    test_feeding_the_wrong_bytes();
    check_groups(STOKER_TAR_PART_KEY, "./a.b/cC", (uint32_t[]){0, 0, 1});
    check_groups(STOKER_TAR_PART_FOLDER, "./a.b/", (uint32_t[]){0, 0, 1});
    check_groups(STOKER_TAR_PART_EXTENSION, "seg.pngpng", (uint32_t[]){0, 1, 0});
    check_groups(STOKER_TAR_PART_SUFFIX, "png", (uint32_t[]){0, 0, 0});
    return 0;
}
