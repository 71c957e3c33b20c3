/* Collates Arrow arrays of any type, whose offsets, indices and lengths may be wrong.
 *
 * Each buffer is just as large as its array says, since nothing could tell if it were smaller. */
#include "../c/check.h"
#include "base/numbers.h"
#include "stoker.h"

enum { MOST_DEPTH = 5, MOST_ALLOCATIONS = 64, TEXT_BYTES = 40 };

typedef struct builder {
    stoker_bytes draws;
    void *allocations[MOST_ALLOCATIONS];
    size_t allocation_count;
    struct ArrowSchema schemas[MOST_DEPTH];
    struct ArrowArray arrays[MOST_DEPTH];
    struct ArrowSchema *schema_links[MOST_DEPTH];
    struct ArrowArray *array_links[MOST_DEPTH];
    const void *buffers[MOST_DEPTH][4];
    size_t path_depth;
} builder;

/* Zeros once the input has run out, which always make valid data. */
static uint8_t draw(builder *self) {
    if (self->draws.size == 0) {
        return 0;
    }
    self->draws.size--;
    return *self->draws.data++;
}

/* Ends where its allocation does, and may be unaligned. */
static uint8_t *draw_bytes(builder *self, size_t size) {
    const size_t skipped = 8 - draw(self) % 2;
    uint8_t *const start = malloc(skipped + size);
    CHECK(start && self->allocation_count < MOST_ALLOCATIONS);
    self->allocations[self->allocation_count++] = start;
    const uint8_t first = draw(self);
    const uint8_t step = draw(self);
    for (size_t index = 0; index < size; index++) {
        start[skipped + index] = (uint8_t)(first + step * index);
    }
    return start + skipped;
}

/* Mostly `usual`. */
static int64_t draw_near(builder *self, int64_t usual) {
    static const int64_t extremes[] = {INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX, -1, 1LL << 56};
    const uint8_t drawn = draw(self);
    if (drawn >= 256 - COUNT_OF(extremes)) {
        return extremes[255 - drawn];
    }
    return usual + (drawn >= 240 ? drawn % 5 - 2 : 0);
}

static uint8_t *draw_integers(builder *self, size_t count, size_t size, int64_t step) {
    uint8_t *const integers = draw_bytes(self, count * size);
    const int64_t first = draw(self) % 3;
    for (size_t index = 0; index < count; index++) {
        const int64_t value = draw_near(self, first + step * (int64_t)index);
        memcpy(integers + index * size, &value, size);
    }
    return integers;
}

static void draw_text_views(builder *self, const void **buffers, size_t slots) {
    static const int64_t sizes[] = {TEXT_BYTES};
    uint8_t *const views = draw_bytes(self, slots * 16);
    for (size_t slot = 0; slot < slots; slot++) {
        const int32_t length = draw(self) % (TEXT_BYTES + 2);
        const int32_t view[] = {length, 0, (int32_t)draw_near(self, 0),
                                (int32_t)draw_near(self, 0)};
        memcpy(views + slot * sizeof view, view, sizeof view);
    }
    buffers[1] = views;
    buffers[2] = draw_bytes(self, TEXT_BYTES);
    buffers[3] = sizes;
}

static void draw_leaf(builder *self, size_t depth, size_t slots) {
    static const char *const formats[] = {"C", "s", "I", "l", "e", "g", "b", "n", "w:2", "u", "vz"};
    static const uint8_t bits[] = {8, 16, 32, 64, 16, 64, 1, 0, 16};
    const size_t kind = draw(self) % COUNT_OF(formats);
    const void **const buffers = self->buffers[depth];
    const char *const format = self->schemas[depth].format = formats[kind];
    self->path_depth += format[0] == 'w' || kind >= COUNT_OF(bits);
    self->arrays[depth].n_buffers = 2 + (format[0] == 'u') + 2 * (format[0] == 'v');
    if (kind < COUNT_OF(bits)) {
        buffers[1] = draw_bytes(self, DIVIDE_UP(slots * bits[kind], 8));
    } else if (format[0] == 'u') {
        uint8_t *const offsets = draw_integers(self, slots + 1, 4, 2);
        const int32_t end = 2 * (int32_t)slots + 2;
        memcpy(offsets + 4 * slots, &end, sizeof end);
        buffers[1] = offsets;
        buffers[2] = draw_bytes(self, (size_t)end);
    } else {
        draw_text_views(self, buffers, slots);
    }
}

static void draw_array(builder *self, size_t depth, size_t length) {
    static const char *const formats[] = {NULL, "+s", "+w:2", "+w:0", "+l", "+L", "+vl", "c", "L"};
    struct ArrowSchema *const schema = self->schema_links[depth] = &self->schemas[depth];
    struct ArrowArray *const array = self->array_links[depth] = &self->arrays[depth];
    const void **const buffers = self->buffers[depth];
    const size_t offset = draw(self) % 10;
    const size_t slots = offset + length;
    *array = (struct ArrowArray){.length = (int64_t)length,
                                 .offset = (int64_t)offset,
                                 .null_count = -(draw(self) % 2),
                                 .n_buffers = 3 - (draw(self) == 255),
                                 .buffers = buffers};
    buffers[0] = array->null_count ? draw_bytes(self, DIVIDE_UP(slots, 8)) : NULL;
    schema->format = depth + 1 < MOST_DEPTH ? formats[draw(self) % COUNT_OF(formats)] : NULL;
    if (!schema->format) {
        draw_leaf(self, depth, slots);
        return;
    }
    const size_t size = strchr(schema->format, 'L') ? 8 : schema->format[0] == 'c' ? 1 : 4;
    buffers[1] = draw_integers(self, slots + 1, size, draw(self) % 3);
    buffers[2] = draw_integers(self, slots, size, 0);
    if (schema->format[0] == '+') {
        schema->n_children = array->n_children = 1;
        schema->children = &self->schema_links[depth + 1];
        array->children = &self->array_links[depth + 1];
        self->path_depth++;
    } else {
        schema->dictionary = schema + 1;
        array->dictionary = array + 1;
    }
    const size_t missing = draw(self) >= 240 ? slots + 2 : 0;
    draw_array(self, depth + 1, 2 * slots + 2 - missing);
}

/* Two chunks must give the first's items twice over, whether or not that was shared. */
static void check_leaf(const builder *self, stoker_leaf leaf) {
    const struct ArrowArray chunks[] = {self->arrays[0], self->arrays[0]};
    stoker_collation collation = {self->schemas, chunks, 1, &leaf, 1, 1};
    stoker_collated once;
    stoker_collated twice;
    stoker_error error;
    leaf.share = true;
    const stoker_status status = stoker_collate(&collation, &once, &error);
    leaf.share = false;
    collation.chunk_count = 2;
    CHECK(stoker_collate(&collation, &twice, &error) == status);
    const size_t size = once.bytes.size;
    CHECK(twice.bytes.size == 2 * size && twice.joined == once.joined);
    CHECK(size == 0 || (memcmp(once.bytes.data, twice.bytes.data, size) == 0 &&
                        memcmp(once.bytes.data, twice.bytes.data + size, size) == 0));
    stoker_buffer_release(once.buffer);
    stoker_buffer_release(twice.buffer);
}

/* The input as the format of a table without chunks, whose items are bytes if it has any. */
static void try_format(stoker_bytes text, stoker_leaf leaf) {
    char *const format = calloc(text.size + 1, 1);
    CHECK(format);
    struct ArrowSchema bytes = {.format = "C"};
    struct ArrowSchema *child = &bytes;
    const struct ArrowSchema schema = {memcpy(format, text.data, text.size), .n_children = 1,
                                       .children = &child};
    const stoker_collation collation = {&schema, NULL, 0, &leaf, 1, 1};
    for (leaf.depth = 0; leaf.depth < 2; leaf.depth++) {
        stoker_collated result;
        stoker_error error;
        (void)stoker_collate(&collation, &result, &error);
        CHECK(result.bytes.size == 0);
        stoker_buffer_release(result.buffer);
    }
    free(format);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const uint32_t path[MOST_DEPTH + 1];
    static const uint64_t fill = 0x0101010101010101;
    builder self = {.draws = {data, size}};
    stoker_leaf leaf = {.name = "fuzzed", .path = path, .padding = &fill};
    leaf.dtype = (stoker_number)(draw(&self) % STOKER_NUMBER_COUNT);
    leaf.ragged = (stoker_ragged)(draw(&self) % 3);
    leaf.fill = draw(&self) % 4 < 3 ? &fill : NULL;
    leaf.size = draw(&self);
    leaf.sized = leaf.size > 0 && leaf.size < 3;
    try_format((stoker_bytes){data, size}, leaf);
    draw_array(&self, 0, draw(&self) % 8);
    for (leaf.depth = 0; leaf.depth <= self.path_depth; leaf.depth++) {
        check_leaf(&self, leaf);
    }
    for (size_t index = 0; index < self.allocation_count; index++) {
        free(self.allocations[index]);
    }
    return 0;
}
