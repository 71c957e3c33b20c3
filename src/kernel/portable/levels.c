/* Mapping, summing and bounding levels. */
#include "kernel/vectors.h"

enum { ENTRIES = 256 };

static void map_singly(const uint8_t *maps, const stoker_image *from, const stoker_image *to) {
    const size_t channels = (size_t)from->shape.channels;
    const size_t count = shape_row_bytes(from->shape);
    for (int32_t row = 0; row < from->shape.height; row++) {
        const uint8_t *const source = image_row(from, row);
        uint8_t *const target = image_row(to, row);
        for (size_t channel = 0; channel < channels; channel++) {
            for (size_t item = channel; item < count; item += channels) {
                target[item] = maps[channel * ENTRIES + source[item]];
            }
        }
    }
}

#if defined(X86) || defined(__aarch64__)
#include "kernel/vector_map.h"

ALWAYS_INLINE void map_one(const vector_map *map, const uint8_t *from, uint8_t *to) {
    bytes_store(to, vector_map_apply(map, bytes_load(from)));
}

/* A vector's length is no multiple of 3, so at each place three neighbouring vectors hold three
 * different channels. Selecting among them gathers a channel, with no shuffle. */
ALWAYS_INLINE void map_three(const vector_map maps[3], const byte_vector thirds[2],
                             const uint8_t *from, uint8_t *to) {
    byte_vector mapped[3];
#pragma GCC unroll 3
    for (size_t channel = 0; channel < 3; channel++) {
        byte_vector holding[3];
        for (size_t part = 0; part < 3; part++) {
            holding[(channel + 3 - part * VECTOR % 3) % 3] = bytes_load(from + part * VECTOR);
        }
        const byte_vector later = VECTOR_SELECT(thirds[1], holding[1], holding[2]);
        mapped[channel] =
            vector_map_apply(&maps[channel], VECTOR_SELECT(thirds[0], holding[0], later));
    }
#pragma GCC unroll 3
    for (size_t part = 0; part < 3; part++) {
        const size_t first = part * VECTOR;
        const byte_vector later =
            VECTOR_SELECT(thirds[1], mapped[(first + 1) % 3], mapped[(first + 2) % 3]);
        bytes_store(to + first, VECTOR_SELECT(thirds[0], mapped[first % 3], later));
    }
}

/* With 1 or 3 maps that take turns, and rows of at least as many vectors. */
ALWAYS_INLINE void map_vectors(const uint8_t *maps, size_t turns, stoker_image from,
                               stoker_image to) {
    vector_map prepared[3];
    for (size_t turn = 0; turn < turns; turn++) {
        prepared[turn] = vector_map_of(maps + turn * ENTRIES);
    }
    uint8_t remainders[VECTOR];
    for (int place = 0; place < VECTOR; place++) {
        remainders[place] = (uint8_t)(place % 3);
    }
    const byte_vector thirds[2] = {(byte_vector)(bytes_load(remainders) == 0),
                                   (byte_vector)(bytes_load(remainders) == 1)};
    const size_t count = shape_row_bytes(from.shape);
    for (int32_t row = 0; row < from.shape.height; row++) {
        for (size_t next = 0; next < count; next += turns * VECTOR) {
            const size_t at = MIN(next, count - turns * VECTOR);
            if (turns == 1) {
                map_one(prepared, image_row(&from, row) + at, image_row(&to, row) + at);
            } else {
                map_three(prepared, thirds, image_row(&from, row) + at, image_row(&to, row) + at);
            }
        }
    }
}

static void map_levels(const uint8_t *maps, const stoker_image *from, const stoker_image *to) {
    stoker_image source = image_joined(from);
    stoker_image target = image_joined(to);
    if (source.shape.height != target.shape.height) {
        source = *from;
        target = *to;
    }
    const size_t channels = (size_t)source.shape.channels;
    const size_t vectors = shape_row_bytes(source.shape) / VECTOR;
    if (vectors >= 1 && memcmp(maps, maps + ENTRIES, (channels - 1) * ENTRIES) == 0) {
        map_vectors(maps, 1, source, target);
    } else if (vectors >= 3 && channels == 3) {
        map_vectors(maps, 3, source, target);
    } else {
        map_singly(maps, from, to);
    }
}

#else

static void map_levels(const uint8_t *maps, const stoker_image *from, const stoker_image *to) {
    map_singly(maps, from, to);
}

#endif

static uint64_t sum_levels(const uint8_t *levels, size_t count) {
    /* So many levels fit a sum of 16 bits, of which a vector holds the most. */
    enum { RUN = 256 };
    uint64_t total = 0;
    for (; count >= RUN; count -= RUN, levels += RUN) {
        uint16_t sum = 0;
        for (size_t item = 0; item < RUN; item++) {
            sum = (uint16_t)(sum + levels[item]);
        }
        total += sum;
    }
    for (size_t item = 0; item < count; item++) {
        total += levels[item];
    }
    return total;
}

static void column_extremes(const stoker_image *image, uint8_t *restrict lowest,
                            uint8_t *restrict highest) {
    const size_t count = shape_row_bytes(image->shape);
    memset(lowest, UINT8_MAX, count);
    memset(highest, 0, count);
    for (int32_t row = 0; row < image->shape.height; row++) {
        const uint8_t *const levels = image_row(image, row);
        for (size_t item = 0; item < count; item++) {
            lowest[item] = MIN(lowest[item], levels[item]);
            highest[item] = MAX(highest[item], levels[item]);
        }
    }
}

void LEVEL_NAME(levels_init)(kernels *table) {
    table->colour.map_levels = map_levels;
    table->colour.sum_levels = sum_levels;
    table->colour.column_extremes = column_extremes;
}
