#include "source/tar_catalog.h"

#include "base/status.h"
#include "source/tar_names.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_LINK_HOPS = 40 }; /* as in Linux */

/* The offset of a link that is left out. No data lies there, since a header comes first. */
enum { NO_DATA = 0 };

/* Endings of the files that describe a dataset, as opposed to its samples. */
static const char *const DESCRIPTIONS[] = {".csv", ".tsv",  ".jsonl", ".md",   ".rst", ".html",
                                           ".log", ".yaml", ".yml",   ".toml", ".py",  ".sh"};

static tar_type member_type(stoker_member member) {
    return (tar_type)(member.size_and_tag >> STOKER_MEMBER_SIZE_BITS);
}

static stoker_member tagged(stoker_member member, uint64_t tag) {
    member.size_and_tag = (member.size_and_tag & TAR_MAX_SIZE) | tag << STOKER_MEMBER_SIZE_BITS;
    return member;
}

static bool is_link(tar_type type) {
    return type == TAR_HARD_LINK || type == TAR_SYMBOLIC_LINK;
}

static text_view name_of(const tar_catalog *catalog, size_t index) {
    return text_at(text_list_view(&catalog->names), index);
}

static text_view target_of(const tar_catalog *catalog, size_t link) {
    return text_at(text_list_view(&catalog->targets), catalog->members[link].offset);
}

stoker_status tar_catalog_add(tar_catalog *catalog, tar_type type, const tar_member *member,
                              stoker_range data, stoker_error *error) {
    const size_t count = catalog->names.count;
    if (count == STOKER_TAR_MAX_MEMBERS) {
        return FAIL(error, STOKER_BAD_SAMPLE, "it is over the limit of %" PRIu64 " members",
                    STOKER_TAR_MAX_MEMBERS);
    }
    stoker_member *const members =
        array_reserve(catalog->members, &catalog->member_capacity, count + 1, sizeof *members);
    if (!members) {
        return FAIL_NO_MEMORY(error);
    }
    catalog->members = members;
    if (is_link(type)) {
        data = (stoker_range){catalog->targets.count, 0};
        RETURN_IF_FAILED(
            text_list_append(&catalog->targets, tar_path_view(&member->target), error));
    }
    members[count] = tagged((stoker_member){data.offset, data.size}, type);
    return text_list_append(&catalog->names, tar_path_view(&member->name), error);
}

/* A hard link means the latest earlier member of that name. Tar also writes one when it is given a
 * file twice, as by `find | tar -T -`; that second mention is skipped. Fills the table. */
static void resolve_hard_links(tar_catalog *catalog, const path_table *table) {
    const stoker_strings names = text_list_view(&catalog->names);
    stoker_member *const members = catalog->members;
    for (size_t i = 0; i < names.count; i++) {
        uint32_t *const slot = path_table_slot(table, names, text_at(names, i));
        if (member_type(members[i]) == TAR_HARD_LINK) {
            const uint32_t target = *path_table_slot(table, names, target_of(catalog, i));
            if (target != 0 && member_type(members[target - 1]) != TAR_FOLDER) {
                members[i] = members[target - 1];
            }
            if (*slot != 0 && memcmp(&members[*slot - 1], &members[i], sizeof *members) == 0) {
                members[i] = tagged(members[i], TAR_SKIPPED);
                continue;
            }
        }
        *slot = (uint32_t)i + 1;
    }
}

/* Follows a relative path from a folder, by name alone. False if it leaves the archive. */
static bool walk_path(tar_path *path, text_view steps) {
    while (steps.length > 0) {
        const text_view step = text_take(&steps, '/');
        if (text_is(step, "..")) {
            if (path->length == 0) {
                return false;
            }
            path->length = path_folder((text_view){path->text, path->length - 1}).length;
        } else if (step.length > 0 && !text_is(step, ".")) {
            if (path->length + step.length >= sizeof path->text) {
                return false;
            }
            memcpy(path->text + path->length, step.start, step.length);
            path->length += step.length;
            path->text[path->length++] = '/';
        }
    }
    return true;
}

/* One more than the index of the member that a symbolic link names, or 0. */
static uint32_t find_target(const tar_catalog *catalog, const path_table *table, size_t link) {
    const text_view target = target_of(catalog, link);
    tar_path path;
    path.length = 0;
    if (text_starts_with(target, "/") || !walk_path(&path, path_folder(name_of(catalog, link))) ||
        !walk_path(&path, target) || path.length == 0) {
        return 0;
    }
    const text_view without_slash = {path.text, path.length - 1};
    const stoker_strings names = text_list_view(&catalog->names);
    const uint32_t found = *path_table_slot(table, names, without_slash);
    return found != 0 ? found : *path_table_slot(table, names, tar_path_view(&path));
}

static void resolve_symbolic_link(tar_catalog *catalog, const path_table *table, size_t link) {
    stoker_member *const members = catalog->members;
    size_t at = link;
    for (int hop = 0; hop < MAX_LINK_HOPS && member_type(members[at]) == TAR_SYMBOLIC_LINK; hop++) {
        const uint32_t found = find_target(catalog, table, at);
        if (found == 0) {
            return;
        }
        at = found - 1;
    }
    if (member_type(members[at]) == TAR_FILE) {
        members[link] = members[at];
    } else if (at != link && member_type(members[at]) == TAR_FOLDER) {
        members[link] = tagged((stoker_member){NO_DATA, 0}, TAR_FILE);
    }
}

static stoker_status resolve_links(tar_catalog *catalog, stoker_error *error) {
    path_table table;
    RETURN_IF_FAILED(path_table_init(&table, catalog->names.count, error));
    resolve_hard_links(catalog, &table);
    for (size_t i = 0; i < catalog->names.count; i++) {
        resolve_symbolic_link(catalog, &table, i);
    }
    path_table_release(&table);
    return STOKER_OK;
}

static bool is_description(text_view name) {
    for (size_t i = 0; i < COUNT_OF(DESCRIPTIONS); i++) {
        const size_t length = strlen(DESCRIPTIONS[i]);
        if (name.length > length &&
            text_is(text_after(name, name.length - length), DESCRIPTIONS[i])) {
            return true;
        }
    }
    return false;
}

static stoker_status assign_role(tar_catalog *catalog, size_t index, stoker_error *error) {
    const text_view name = name_of(catalog, index);
    const tar_type type = member_type(catalog->members[index]);
    stoker_tar_role role = tar_name_role(name);
    if (is_link(type) && role == STOKER_TAR_DATA && !is_description(name)) {
        const text_view target = target_of(catalog, index);
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "%.*s is a link to %.*s, which is not a file in the archive; make the archive "
                    "with tar --dereference",
                    TEXT_SHOWN(name), TEXT_SHOWN(target));
    }
    if (type == TAR_SKIPPED || is_link(type) || catalog->members[index].offset == NO_DATA) {
        const bool of_interest =
            type != TAR_SKIPPED && role != STOKER_TAR_JUNK && role != STOKER_TAR_NOTE;
        catalog->members[index] = (stoker_member){NO_DATA, 0};
        role = of_interest ? STOKER_TAR_OTHER : STOKER_TAR_JUNK;
    } else if (type == TAR_FOLDER && role != STOKER_TAR_JUNK) {
        role = STOKER_TAR_FOLDER;
    }
    catalog->members[index] = tagged(catalog->members[index], role);
    return STOKER_OK;
}

stoker_status tar_catalog_finish(tar_catalog *catalog, stoker_error *error) {
    if (catalog->targets.count > 0) {
        RETURN_IF_FAILED(resolve_links(catalog, error));
    }
    for (size_t i = 0; i < catalog->names.count; i++) {
        RETURN_IF_FAILED(assign_role(catalog, i, error));
    }
    return STOKER_OK;
}

void tar_catalog_release(tar_catalog *catalog) {
    text_list_release(&catalog->names);
    text_list_release(&catalog->targets);
    free(catalog->members);
    *catalog = (tar_catalog){0};
}
