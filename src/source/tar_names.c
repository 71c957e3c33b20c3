#include "source/tar_names.h"

#include "base/status.h"

/* python/stoker/_sources/names.py has the same junk, for folders on disk. */
static const char *const JUNK[] = {
    ".ds_store", ".ipynb_checkpoints", ".appledouble", ".git", "__macosx", "@eadir", "lost+found"};
static const char *const NOTES[] = {"readme", "license", "licence", "copying", "metadata"};

/* Not tolower, which follows the locale. */
static char lower(char letter) {
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

static bool is_listed(text_view view, const char *const *words, size_t count) {
    for (size_t word = 0; word < count; word++) {
        size_t same = 0;
        while (same < view.length && words[word][same] != '\0' &&
               words[word][same] == lower(view.start[same])) {
            same++;
        }
        if (same == view.length && words[word][same] == '\0') {
            return true;
        }
    }
    return false;
}

static bool is_junk(text_view name) {
    while (name.length > 0) {
        const text_view component = text_take(&name, '/');
        if (text_starts_with(component, "._") || is_listed(component, JUNK, COUNT_OF(JUNK))) {
            return true;
        }
    }
    return false;
}

/* WebDataset keeps names that start with "__x__" for itself. */
static bool is_reserved(text_view name) {
    const text_view first = text_take(&name, '/');
    return first.length >= 4 && text_starts_with(first, "__") &&
           text_is(text_after(first, first.length - 2), "__");
}

stoker_tar_role tar_name_role(text_view name) {
    if (is_junk(name)) {
        return STOKER_TAR_JUNK;
    }
    text_view extension = text_after(name, path_folder(name).length);
    const text_view stem = text_take(&extension, '.');
    if (stem.length == 0 || extension.length == 0 || is_reserved(path_without_root(name))) {
        return STOKER_TAR_OTHER;
    }
    return is_listed(stem, NOTES, COUNT_OF(NOTES)) ? STOKER_TAR_NOTE : STOKER_TAR_DATA;
}

void stoker_tar_name_roles(stoker_strings names, uint8_t *roles) {
    for (uint64_t i = 0; i < names.count; i++) {
        roles[i] = (uint8_t)tar_name_role(text_at(names, i));
    }
}

static text_view last_part(text_view extension) {
    size_t start = extension.length;
    while (start > 0 && extension.start[start - 1] != '.') {
        start--;
    }
    return text_after(extension, start);
}

static text_view part_of(text_view name, stoker_tar_part part) {
    const text_view folder = path_folder(name);
    text_view extension = text_after(name, folder.length);
    const text_view stem = text_take(&extension, '.');
    switch (part) {
    case STOKER_TAR_PART_FOLDER:
        return folder;
    case STOKER_TAR_PART_KEY:
        return (text_view){name.start, folder.length + stem.length};
    case STOKER_TAR_PART_EXTENSION:
        return extension;
    case STOKER_TAR_PART_SUFFIX:
        return last_part(extension);
    default:
        return name;
    }
}

static text_view copy_part(text_view name, stoker_tar_part part, char *copy) {
    const text_view original = part_of(name, part);
    memcpy(copy, original.start, original.length);
    if (part == STOKER_TAR_PART_EXTENSION || part == STOKER_TAR_PART_SUFFIX) {
        for (size_t i = 0; i < original.length; i++) {
            copy[i] = lower(copy[i]);
        }
    }
    return (text_view){copy, original.length};
}

stoker_status stoker_tar_group(stoker_strings names, stoker_tar_part part,
                               stoker_tar_groups *groups, stoker_error *error) {
    if (names.count > STOKER_TAR_MAX_MEMBERS) {
        return FAIL(error, STOKER_INVALID, "there are too many names to group");
    }
    path_table table;
    RETURN_IF_FAILED(path_table_init(&table, names.count, error));
    groups->count = 0;
    uint64_t used = 0;
    for (uint64_t i = 0; i < names.count; i++) {
        /* Each part is written after those that were kept, and is kept if it is new. */
        const text_view candidate = copy_part(text_at(names, i), part, groups->text + used);
        const stoker_strings kept = {groups->text, groups->ends, groups->count};
        uint32_t *const slot = path_table_slot(&table, kept, candidate);
        if (*slot == 0) {
            used += candidate.length;
            groups->ends[groups->count++] = used;
            *slot = (uint32_t)groups->count;
        }
        groups->numbers[i] = *slot - 1;
    }
    path_table_release(&table);
    return STOKER_OK;
}
