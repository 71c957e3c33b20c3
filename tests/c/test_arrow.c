#include "check.h"
#include "stoker.h"

#include <string.h>

/* A table with one column, of list<int16>. Its rows are [1, 2], null and [5]. */
static const int16_t items[] = {9, 1, 2, 3, 4, 5};
static int32_t offsets[] = {0, 1, 3, 5, 6};
static uint8_t valid[] = {0xb};

static struct ArrowSchema item_type = {.format = "s"};
static struct ArrowSchema list_type = {
    .format = "+l", .n_children = 1, .children = (struct ArrowSchema *[]){&item_type}};
static const struct ArrowSchema schema = {
    .format = "+s", .n_children = 1, .children = (struct ArrowSchema *[]){&list_type}};

static struct ArrowArray item_array = {
    .length = 6, .n_buffers = 2, .buffers = (const void *[]){NULL, items}};
static struct ArrowArray list_array = {.length = 3,
                                       .null_count = -1,
                                       .offset = 1,
                                       .n_buffers = 2,
                                       .n_children = 1,
                                       .buffers = (const void *[]){valid, offsets},
                                       .children = (struct ArrowArray *[]){&item_array}};
static const struct ArrowArray chunk = {.length = 3,
                                        .n_buffers = 1,
                                        .n_children = 1,
                                        .buffers = (const void *[]){NULL},
                                        .children = (struct ArrowArray *[]){&list_array}};

static const int16_t minus_one = -1;
static const stoker_leaf values = {.name = "tokens",
                                   .path = (const uint32_t[]){0, 0},
                                   .depth = 2,
                                   .dtype = STOKER_NUMBER_INT16,
                                   .fill = &minus_one};

static stoker_status collate(stoker_leaf leaf, stoker_collated *result, stoker_error *error) {
    const stoker_collation collation = {.schema = &schema,
                                        .chunks = &chunk,
                                        .chunk_count = 1,
                                        .leaves = &leaf,
                                        .leaf_count = 1,
                                        .threads = 2};
    return stoker_collate(&collation, result, error);
}

static stoker_collated expect(stoker_leaf leaf, const int16_t *wanted, size_t count) {
    stoker_collated result;
    stoker_error error;
    CHECK(collate(leaf, &result, &error) == STOKER_OK);
    CHECK(result.bytes.size == count * sizeof *wanted);
    CHECK(memcmp(result.bytes.data, wanted, result.bytes.size) == 0);
    stoker_buffer_release(result.buffer);
    return result;
}

static void expect_failure(stoker_leaf leaf, stoker_status status, const char *words) {
    stoker_collated result;
    stoker_error error;
    CHECK(collate(leaf, &result, &error) == status && !result.buffer);
    CHECK(strstr(error.message, "'tokens'") && strstr(error.message, words));
}

static void lists_are_joined_or_padded(void) {
    CHECK(expect(values, (const int16_t[]){1, 2, 5}, 3).joined);
    stoker_leaf leaf = values;
    leaf.ragged = STOKER_RAGGED_PAD;
    const stoker_collated padded = expect(leaf, (const int16_t[]){1, 2, -1, -1, 5, 0}, 6);
    CHECK(!padded.joined && padded.axes == 2 && padded.extents[0] == 3 && padded.extents[1] == 2);
    leaf.depth = 1;
    expect(leaf, (const int16_t[]){2, -1, 1}, 3);
}

static void only_ready_items_are_shared(void) {
    stoker_leaf leaf = values;
    leaf.share = true;
    CHECK(expect(leaf, (const int16_t[]){1, 2, 5}, 3).buffer);
    valid[0] = 0xf;
    const stoker_collated shared = expect(leaf, items + 1, 5);
    CHECK(!shared.buffer && shared.bytes.data == (const uint8_t *)(items + 1));
    valid[0] = 0xb;
}

static void bad_requests_and_damage_are_refused(void) {
    stoker_leaf leaf = values;
    leaf.fill = NULL;
    expect_failure(leaf, STOKER_INVALID, "null");
    leaf = values;
    leaf.path = (const uint32_t[]){1, 0};
    expect_failure(leaf, STOKER_INVALID, "path");
    leaf = values;
    leaf.sized = true;
    leaf.size = 2;
    expect_failure(leaf, STOKER_BAD_SAMPLE, "2 items");
    offsets[4] = 7;
    expect_failure(values, STOKER_BAD_SAMPLE, "outside");
    offsets[4] = 4;
    expect_failure(values, STOKER_BAD_SAMPLE, "outside");
}

int main(void) {
    lists_are_joined_or_padded();
    only_ready_items_are_shared();
    bad_requests_and_damage_are_refused();
    return 0;
}
