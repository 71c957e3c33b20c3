/* Names without terminators: views, growing lists, and a table to find them in. */
#ifndef STOKER_SOURCE_TAR_TEXT_H
#define STOKER_SOURCE_TAR_TEXT_H

#include "base/numbers.h"
#include "stoker.h"

typedef struct text_view {
    const char *start;
    size_t length;
} text_view;

/* The arguments for "%.*s", cut so that two names and a remedy fit in a message. */
#define TEXT_SHOWN(view) (int)MIN((view).length, 70), (view).start

static inline text_view text_at(stoker_strings strings, uint64_t index) {
    const uint64_t start = index ? strings.ends[index - 1] : 0;
    return (text_view){strings.text + start, strings.ends[index] - start};
}

static inline text_view text_after(text_view view, size_t count) {
    return (text_view){view.start + count, view.length - count};
}

static inline bool text_starts_with(text_view view, const char *prefix) {
    return view.length >= strlen(prefix) && memcmp(view.start, prefix, strlen(prefix)) == 0;
}

static inline bool text_is(text_view view, const char *word) {
    return view.length == strlen(word) && text_starts_with(view, word);
}

/* Returns what comes before the first separator, and leaves what comes after it in `rest`. */
text_view text_take(text_view *rest, char separator);

/* A path up to and including its last slash. */
text_view path_folder(text_view path);

/* A path without any leading "./" and "/". */
text_view path_without_root(text_view path);

/* Makes room for `needed` items and returns the array, which may have moved. After NULL the old
 * array is still the caller's. */
void *array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

/* All zeros is an empty list. */
typedef struct text_list {
    char *text;
    uint64_t *ends;
    size_t count;
    size_t text_capacity;
    size_t ends_capacity;
} text_list;

stoker_status text_list_append(text_list *list, text_view view, stoker_error *error);
void text_list_release(text_list *list);

static inline stoker_strings text_list_view(const text_list *list) {
    return (stoker_strings){list->text, list->ends, list->count};
}

/* A hash table of paths that are stored elsewhere. It never grows. */
typedef struct path_table {
    uint32_t *slots; /* 0, or one more than a path's index */
    size_t mask;
} path_table;

stoker_status path_table_init(path_table *table, uint64_t most_paths, stoker_error *error);
void path_table_release(path_table *table);

/* The slot that holds this path, whatever its root, or else the empty one where it belongs. */
uint32_t *path_table_slot(const path_table *table, stoker_strings paths, text_view path);

#endif
