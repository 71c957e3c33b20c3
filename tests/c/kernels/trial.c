#include "trial.h"

#include "../check.h"

#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MOST_GUARDED_ROWS = 24, TIMER_BUDGET_NS = 60000000, TIMER_FEWEST_ROUNDS = 3 };

int32_t trial_between(trial *self, int32_t low, int32_t high) {
    return low + (int32_t)random_below(&self->random, (uint64_t)((int64_t)high - low + 1));
}

int32_t trial_size(trial *self, int32_t most) {
    const int bits = 32 - __builtin_clz((uint32_t)most);
    const int32_t limit = 2 << trial_between(self, 0, bits);
    return trial_between(self, 1, MIN(limit, most));
}

int32_t trial_channels(trial *self) {
    static const int32_t common[] = {1, 1, 2, 3, 3, 3, 4};
    const int32_t pick = trial_between(self, 0, COUNT_OF(common));
    return pick < (int32_t)COUNT_OF(common) ? common[pick] : 4 + trial_size(self, 70);
}

static size_t page_bytes(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static uint8_t *mapping_part(const mapping *pages, size_t part) {
    return pages->start + page_bytes() + part * (pages->part_bytes + page_bytes());
}

static size_t mapping_bytes(const mapping *pages) {
    return page_bytes() + pages->parts * (pages->part_bytes + page_bytes());
}

static void fill(trial *self, uint8_t *bytes, size_t size, bool extreme) {
    const uint64_t key = random_bits(&self->random);
    for (size_t place = 0; place < size; place += sizeof key) {
        const uint64_t bits = random_mix(key + place);
        const uint64_t word = extreme ? (bits & UINT64_C(0x0101010101010101)) * UINT8_MAX : bits;
        memcpy(bytes + place, &word, sizeof word);
    }
}

/* Returns the place for `size` bytes in the first part. */
static uint8_t *map_parts(trial *self, size_t parts, size_t size, size_t alignment, bool extreme) {
    CHECK(self->mapping_count < MOST_MAPPINGS);
    mapping *const pages = &self->mappings[self->mapping_count++];
    *pages = (mapping){NULL, parts, ROUND_UP(MAX(size, 1), page_bytes()), true};
    pages->start = mmap(NULL, mapping_bytes(pages), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages->start != MAP_FAILED);
    for (size_t part = 0; part < parts; part++) {
        CHECK(mprotect(mapping_part(pages, part), pages->part_bytes, PROT_READ | PROT_WRITE) == 0);
        fill(self, mapping_part(pages, part), pages->part_bytes, extreme);
    }
    const size_t slack = (pages->part_bytes - size) / alignment * alignment;
    return mapping_part(pages, 0) + (trial_between(self, 0, 2) ? slack : 0);
}

void *trial_bytes(trial *self, size_t size, size_t alignment) {
    return map_parts(self, 1, size, alignment, false);
}

void *trial_scratch(trial *self, size_t size, size_t alignment) {
    void *const bytes = trial_bytes(self, size, alignment);
    self->mappings[self->mapping_count - 1].compared = false;
    return bytes;
}

stoker_image trial_image(trial *self, stoker_shape shape) {
    const size_t row_bytes = shape_row_bytes(shape);
    const size_t item = dtype_size(shape.dtype);
    const size_t height = (size_t)shape.height;
    /* Only black beside white makes a filter overshoot far. */
    const bool extreme = trial_between(self, 0, 3) == 0;
    const int32_t layout = trial_between(self, 0, 2);
    stoker_image image = {.shape = shape};
    if (layout == 0 && height <= MOST_GUARDED_ROWS) {
        image.pixels = map_parts(self, height, row_bytes, item, extreme);
        image.stride = (ptrdiff_t)(ROUND_UP(row_bytes, page_bytes()) + page_bytes());
    } else {
        const size_t stride = row_bytes + (layout == 1 ? 0 : (size_t)trial_size(self, 70) * item);
        image.pixels = map_parts(self, 1, (height - 1) * stride + row_bytes, item, extreme);
        image.stride = (ptrdiff_t)stride;
    }
    if (trial_between(self, 0, 3) == 0) {
        image.pixels = image_row(&image, shape.height - 1);
        image.stride = -image.stride;
    }
    return image;
}

stoker_image trial_dense_image(trial *self, stoker_shape shape) {
    return image_dense(trial_bytes(self, shape_bytes(shape), CACHE_LINE), shape);
}

static bool part_matches(const mapping *got, const mapping *expected, size_t index, size_t part) {
    const uint8_t *const ours = mapping_part(got, part);
    const uint8_t *const theirs = mapping_part(expected, part);
    if (memcmp(ours, theirs, got->part_bytes) == 0) {
        return true;
    }
    size_t place = 0;
    while (ours[place] == theirs[place]) {
        place++;
    }
    printf("buffer %zu, part %zu, byte %zu is %d, not %d\n", index, part, place, ours[place],
           theirs[place]);
    return false;
}

bool trial_matches(const trial *self, const trial *expected) {
    CHECK(self->mapping_count == expected->mapping_count);
    CHECK(self->random.draws == expected->random.draws);
    for (size_t index = 0; index < self->mapping_count; index++) {
        const mapping *const pages = &self->mappings[index];
        for (size_t part = 0; pages->compared && part < pages->parts; part++) {
            if (!part_matches(pages, &expected->mappings[index], index, part)) {
                return false;
            }
        }
    }
    return true;
}

void trial_release(trial *self) {
    for (size_t index = 0; index < self->mapping_count; index++) {
        CHECK(munmap(self->mappings[index].start, mapping_bytes(&self->mappings[index])) == 0);
    }
    self->mapping_count = 0;
}

static uint64_t thread_ns(void) {
    struct timespec now;
    CHECK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

bool timer_next(timer *self) {
    if (self->rounds > 0) {
        const uint64_t took = thread_ns() - self->since_ns;
        self->best_ns = self->rounds == 1 ? took : MIN(self->best_ns, took);
        self->spent_ns += took;
    }
    self->since_ns = thread_ns();
    return self->rounds++ < TIMER_FEWEST_ROUNDS || self->spent_ns < TIMER_BUDGET_NS;
}
