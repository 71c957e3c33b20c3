#include "source/tar_header.h"

#include "base/status.h"

typedef struct header_field {
    size_t offset;
    size_t length;
} header_field;

static const header_field NAME_FIELD = {0, 100};
static const header_field SIZE_FIELD = {124, 12};
static const header_field CHECKSUM_FIELD = {148, 8};
static const header_field TARGET_FIELD = {157, 100};
static const header_field MAGIC_FIELD = {257, 6};
static const header_field PREFIX_FIELD = {345, 155};

enum { TYPE_OFFSET = 156, BASE_256_MARK = 0x80 };

static text_view field_text(const uint8_t *block, header_field field) {
    text_view rest = {(const char *)block + field.offset, field.length};
    return text_take(&rest, '\0');
}

/* Stops growing once past TAR_MAX_SIZE, so that no number of digits can overflow. */
static uint64_t append_digit(uint64_t value, unsigned base, unsigned digit) {
    return value > TAR_MAX_SIZE ? value : value * base + digit;
}

static bool read_digits(text_view digits, unsigned base, uint64_t *value) {
    *value = 0;
    for (size_t i = 0; i < digits.length; i++) {
        const unsigned digit = (unsigned)(digits.start[i] - '0');
        if (digit >= base) {
            return false;
        }
        *value = append_digit(*value, base, digit);
    }
    return true;
}

static bool read_number(const uint8_t *block, header_field field, uint64_t *value) {
    if (block[field.offset] == BASE_256_MARK) {
        *value = 0;
        for (size_t i = 1; i < field.length; i++) {
            *value = append_digit(*value, 256, block[field.offset + i]);
        }
        return true;
    }
    text_view digits = field_text(block, field);
    while (text_starts_with(digits, " ")) {
        digits = text_after(digits, 1);
    }
    while (digits.length > 0 && digits.start[digits.length - 1] == ' ') {
        digits.length--;
    }
    return read_digits(digits, 8, value);
}

/* The checksum's own field counts as spaces. Some old writers summed signed bytes. */
static bool checksum_holds(const uint8_t *block) {
    uint64_t stated;
    if (!read_number(block, CHECKSUM_FIELD, &stated)) {
        return false;
    }
    int32_t sum = 0;
    int32_t high_bytes = 0;
    for (size_t i = 0; i < TAR_BLOCK; i++) {
        sum += block[i];
        high_bytes += block[i] >> 7;
    }
    for (size_t i = 0; i < CHECKSUM_FIELD.length; i++) {
        sum += ' ' - block[CHECKSUM_FIELD.offset + i];
        high_bytes -= block[CHECKSUM_FIELD.offset + i] >> 7;
    }
    const int32_t signed_sum = sum - 256 * high_bytes;
    return (int64_t)stated == sum || (int64_t)stated == signed_sum;
}

static tar_type type_of(uint8_t flag) {
    switch (flag) {
    case '\0':
    case '0':
    case '7':
        return TAR_FILE;
    case '1':
        return TAR_HARD_LINK;
    case '2':
        return TAR_SYMBOLIC_LINK;
    case '3':
    case '4':
    case '6':
        return TAR_DEVICE;
    case '5':
        return TAR_FOLDER;
    case 'D':
    case 'V':
        return TAR_SKIPPED;
    case 'S':
        return TAR_SPARSE;
    case 'L':
        return TAR_LONG_NAME;
    case 'K':
        return TAR_LONG_TARGET;
    case 'x':
    case 'X':
        return TAR_PAX;
    case 'g':
        return TAR_PAX_GLOBAL;
    default:
        return TAR_UNKNOWN;
    }
}

bool tar_header_read(const uint8_t block[TAR_BLOCK], tar_type *type, uint64_t *size) {
    *type = type_of(block[TYPE_OFFSET]);
    return checksum_holds(block) && read_number(block, SIZE_FIELD, size);
}

static void path_append(tar_path *path, text_view part) {
    memcpy(path->text + path->length, part.start, part.length);
    path->length += part.length;
}

void tar_header_read_paths(const uint8_t block[TAR_BLOCK], tar_member *member) {
    if (member->name.length == 0) {
        /* GNU's magic has a space after the word, and GNU keeps times where the prefix would be. */
        const text_view prefix = field_text(block, PREFIX_FIELD);
        if (prefix.length > 0 && text_is(field_text(block, MAGIC_FIELD), "ustar")) {
            path_append(&member->name, prefix);
            path_append(&member->name, (text_view){"/", 1});
        }
        path_append(&member->name, field_text(block, NAME_FIELD));
    }
    if (member->target.length == 0) {
        path_append(&member->target, field_text(block, TARGET_FIELD));
    }
}

static stoker_status path_replace(tar_path *path, text_view value, stoker_error *error) {
    const text_view text = text_take(&value, '\0');
    if (text.length > STOKER_TAR_MAX_NAME) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the name %.*s... is over the limit of %d bytes",
                    TEXT_SHOWN(text), STOKER_TAR_MAX_NAME);
    }
    path->length = 0;
    path_append(path, text);
    return STOKER_OK;
}

static stoker_status fail_pax(stoker_error *error) {
    return FAIL(error, STOKER_BAD_SAMPLE, "a pax header is damaged");
}

static stoker_status apply_record(text_view key, text_view value, tar_member *member,
                                  stoker_error *error) {
    member->sparse |= text_starts_with(key, "GNU.sparse.");
    if (text_is(key, "path") || text_is(key, "GNU.sparse.name")) {
        return path_replace(&member->name, value, error);
    }
    if (text_is(key, "linkpath")) {
        return path_replace(&member->target, value, error);
    }
    if (text_is(key, "size")) {
        member->has_size = value.length > 0;
        return read_digits(value, 10, &member->size) ? STOKER_OK : fail_pax(error);
    }
    return STOKER_OK;
}

/* A record is "<length> <key>=<value>\n", and its length counts all of that. */
static stoker_status read_records(text_view data, tar_member *member, stoker_error *error) {
    while (data.length > 0 && data.start[0] != '\0') {
        text_view rest = data;
        const text_view digits = text_take(&rest, ' ');
        uint64_t length;
        if (!read_digits(digits, 10, &length) || length > data.length ||
            length < digits.length + strlen(" =\n") || data.start[length - 1] != '\n') {
            return fail_pax(error);
        }
        text_view value = {rest.start, length - digits.length - strlen(" \n")};
        if (!memchr(value.start, '=', value.length)) {
            return fail_pax(error);
        }
        const text_view key = text_take(&value, '=');
        RETURN_IF_FAILED(apply_record(key, value, member, error));
        data = text_after(data, length);
    }
    return STOKER_OK;
}

/* Real global headers hold comments and times. Readers disagree on what anything more means. */
static stoker_status read_global_records(text_view data, stoker_error *error) {
    tar_member all;
    tar_member_reset(&all);
    RETURN_IF_FAILED(read_records(data, &all, error));
    if (all.name.length > 0 || all.target.length > 0 || all.has_size || all.sparse) {
        return FAIL(error, STOKER_BAD_SAMPLE, "a global pax header sets every name or size");
    }
    return STOKER_OK;
}

stoker_status tar_extension_read(tar_type type, text_view data, tar_member *member,
                                 stoker_error *error) {
    switch (type) {
    case TAR_LONG_NAME:
        return path_replace(&member->name, data, error);
    case TAR_LONG_TARGET:
        return path_replace(&member->target, data, error);
    case TAR_PAX_GLOBAL:
        return read_global_records(data, error);
    default:
        return read_records(data, member, error);
    }
}
