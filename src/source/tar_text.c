#include "source/tar_text.h"

#include "base/random.h"
#include "base/status.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 256 };

text_view text_take(text_view *rest, char separator) {
    const char *const found = memchr(rest->start, separator, rest->length);
    const text_view taken = {rest->start, found ? (size_t)(found - rest->start) : rest->length};
    *rest = text_after(*rest, found ? taken.length + 1 : taken.length);
    return taken;
}

text_view path_folder(text_view path) {
    while (path.length > 0 && path.start[path.length - 1] != '/') {
        path.length--;
    }
    return path;
}

text_view path_without_root(text_view path) {
    while (text_starts_with(path, "/") || text_starts_with(path, "./")) {
        path = text_after(path, 1);
    }
    return path;
}

void *array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (items && needed <= *capacity) {
        return items;
    }
    const size_t larger = MAX(2 * needed, FIRST_CAPACITY);
    void *const moved = realloc(items, larger * item_size);
    if (moved) {
        *capacity = larger;
    }
    return moved;
}

stoker_status text_list_append(text_list *list, text_view view, stoker_error *error) {
    const size_t used = list->count ? list->ends[list->count - 1] : 0;
    char *const text = array_reserve(list->text, &list->text_capacity, used + view.length, 1);
    if (!text) {
        return FAIL_NO_MEMORY(error);
    }
    list->text = text;
    uint64_t *const ends =
        array_reserve(list->ends, &list->ends_capacity, list->count + 1, sizeof *ends);
    if (!ends) {
        return FAIL_NO_MEMORY(error);
    }
    list->ends = ends;
    memcpy(text + used, view.start, view.length);
    ends[list->count++] = used + view.length;
    return STOKER_OK;
}

void text_list_release(text_list *list) {
    free(list->text);
    free(list->ends);
    *list = (text_list){0};
}

stoker_status path_table_init(path_table *table, uint64_t most_paths, stoker_error *error) {
    /* At most half full, so that every search meets an empty slot soon. */
    size_t capacity = 2;
    while (capacity < 2 * most_paths) {
        capacity *= 2;
    }
    *table = (path_table){calloc(capacity, sizeof *table->slots), capacity - 1};
    return table->slots ? STOKER_OK : FAIL_NO_MEMORY(error);
}

void path_table_release(path_table *table) {
    free(table->slots);
    table->slots = NULL;
}

static uint64_t hash_of(text_view view) {
    uint64_t hash = view.length;
    for (; view.length >= sizeof hash; view = text_after(view, sizeof hash)) {
        hash = random_mix(hash ^ load_le64((const uint8_t *)view.start));
    }
    for (size_t i = 0; i < view.length; i++) {
        hash ^= (uint64_t)(uint8_t)view.start[i] << (8 * i + 8);
    }
    return random_mix(hash);
}

uint32_t *path_table_slot(const path_table *table, stoker_strings paths, text_view path) {
    const text_view wanted = path_without_root(path);
    for (uint64_t probe = hash_of(wanted);; probe++) {
        uint32_t *const slot = &table->slots[probe & table->mask];
        if (*slot == 0) {
            return slot;
        }
        const text_view held = path_without_root(text_at(paths, *slot - 1));
        if (held.length == wanted.length && memcmp(held.start, wanted.start, held.length) == 0) {
            return slot;
        }
    }
}
