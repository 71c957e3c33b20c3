/* Mapping, picking, summing and bounding the levels of interleaved pixels. */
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

/* Takes each byte from the vector that has its place's number, modulo 3. */
ALWAYS_INLINE byte_vector take_turns(byte_vector first, byte_vector second, byte_vector third) {
#define TWO_PIXELS 0xff, 0, 0, 0xff, 0, 0
    static const uint8_t every_third[CACHE_LINE + 2] = {
        TWO_PIXELS, TWO_PIXELS, TWO_PIXELS, TWO_PIXELS, TWO_PIXELS, TWO_PIXELS,
        TWO_PIXELS, TWO_PIXELS, TWO_PIXELS, TWO_PIXELS, TWO_PIXELS};
    return VECTOR_SELECT(bytes_load(every_third), first,
                         VECTOR_SELECT(bytes_load(every_third + 2), second, third));
}

/* Of three vectors of RGB, that `part` with each byte from its own channel's vector. */
ALWAYS_INLINE byte_vector join_channels(const byte_vector channels[3], size_t part) {
    const size_t first = part * VECTOR;
    return take_turns(channels[first % 3], channels[(first + 1) % 3], channels[(first + 2) % 3]);
}

enum { BLOCK = 3 * VECTOR };

/* Both as one long row, if both allow it. */
static void join_rows(stoker_image *from, stoker_image *to) {
    if (image_joined(from).shape.height == 1 && image_joined(to).shape.height == 1) {
        *from = image_joined(from);
        *to = image_joined(to);
    }
}

#if defined(X86) || defined(__aarch64__)
#include "kernel/vector_map.h"

typedef enum map_method { BY_BITS, BY_ONE_MAP, BY_THREE_MAPS } map_method;

typedef struct block_maps {
    vector_map maps[3];
    byte_vector kept[3]; /* these two are for each part of a block */
    byte_vector flipped[3];
} block_maps;

/* Whether a map only clears, sets and flips bits, as inverting, posterizing and filling do. */
static bool is_bitwise(const uint8_t *map) {
    const uint8_t kept = map[0] ^ map[UINT8_MAX];
    uint8_t wrong = 0;
    for (size_t level = 0; level < ENTRIES; level++) {
        wrong |= (uint8_t)(((uint8_t)level & kept) ^ map[0] ^ map[level]);
    }
    return wrong == 0;
}

/* A vector's length is no multiple of 3, so at each place a block's three vectors hold three
 * different channels. Selecting among them gathers a channel, with no shuffle. */
ALWAYS_INLINE byte_vector gather_channel(const uint8_t *block, size_t channel) {
    byte_vector holding[3];
    for (size_t part = 0; part < 3; part++) {
        holding[(channel + 3 - part * VECTOR % 3) % 3] = bytes_load(block + part * VECTOR);
    }
    return take_turns(holding[0], holding[1], holding[2]);
}

ALWAYS_INLINE void map_block(const block_maps *with, map_method method, const uint8_t *from,
                             uint8_t *to) {
    byte_vector mapped[3];
#pragma GCC unroll 3
    for (size_t turn = 0; turn < 3; turn++) {
        const byte_vector levels = bytes_load(from + turn * VECTOR);
        if (method == BY_BITS) {
            mapped[turn] = (levels & with->kept[turn]) ^ with->flipped[turn];
        } else if (method == BY_ONE_MAP) {
            mapped[turn] = vector_map_apply(with->maps, levels);
        } else {
            mapped[turn] = vector_map_apply(&with->maps[turn], gather_channel(from, turn));
        }
    }
#pragma GCC unroll 3
    for (size_t part = 0; part < 3; part++) {
        bytes_store(to + part * VECTOR,
                    method == BY_THREE_MAPS ? join_channels(mapped, part) : mapped[part]);
    }
}

/* Rows are at least a block long. `maps` has three entries, which may be the same. */
ALWAYS_INLINE void map_blocks(const uint8_t *const maps[3], map_method method, stoker_image from,
                              stoker_image to) {
    block_maps with;
    byte_vector black[3];
    byte_vector white[3];
    for (size_t channel = 0; channel < 3; channel++) {
        with.maps[channel] = vector_map_of(maps[channel]);
        black[channel] = (byte_vector){0} + maps[channel][0];
        white[channel] = (byte_vector){0} + maps[channel][UINT8_MAX];
    }
    for (size_t part = 0; part < 3; part++) {
        with.flipped[part] = join_channels(black, part);
        with.kept[part] = join_channels(white, part) ^ with.flipped[part];
    }
    const size_t count = shape_row_bytes(from.shape);
    for (int32_t row = 0; row < from.shape.height; row++) {
        for (size_t next = 0; next < count; next += BLOCK) {
            const size_t at = MIN(next, count - BLOCK);
            map_block(&with, method, image_row(&from, row) + at, image_row(&to, row) + at);
        }
    }
}

static void map_levels(const uint8_t *maps, const stoker_image *from, const stoker_image *to) {
    stoker_image source = *from;
    stoker_image target = *to;
    join_rows(&source, &target);
    const size_t channels = (size_t)source.shape.channels;
    const bool alike = memcmp(maps, maps + ENTRIES, (channels - 1) * ENTRIES) == 0;
    if (shape_row_bytes(source.shape) < BLOCK || (!alike && channels != 3)) {
        map_singly(maps, from, to);
        return;
    }
    const size_t apart = alike ? 0 : ENTRIES;
    const uint8_t *const three[3] = {maps, maps + apart, maps + 2 * apart};
    if (is_bitwise(three[0]) && is_bitwise(three[1]) && is_bitwise(three[2])) {
        map_blocks(three, BY_BITS, source, target);
    } else if (alike) {
        map_blocks(three, BY_ONE_MAP, source, target);
    } else {
        map_blocks(three, BY_THREE_MAPS, source, target);
    }
}

#else

static void map_levels(const uint8_t *maps, const stoker_image *from, const stoker_image *to) {
    map_singly(maps, from, to);
}

#endif

static void pick_singly(const int32_t picks[3], const uint8_t *from, size_t count, uint8_t *to) {
    for (size_t item = 0; item < count; item += 3) {
        for (size_t channel = 0; channel < 3; channel++) {
            to[item + channel] = from[item + (size_t)picks[channel]];
        }
    }
}

/* Each channel is loaded from up to two bytes to the side, so blocks leave out a row's ends. */
static void pick_row(const int32_t picks[3], const uint8_t *from, size_t count, uint8_t *to) {
    if (count < 3 + BLOCK + 3) {
        pick_singly(picks, from, count, to);
        return;
    }
    const ptrdiff_t aside[3] = {picks[0], picks[1] - 1, picks[2] - 2};
    const size_t end = count - 3;
    pick_singly(picks, from, 3, to);
    for (size_t next = 3; next < end; next += BLOCK) {
#pragma GCC unroll 3
        for (size_t part = 0; part < 3; part++) {
            const size_t at = MIN(next, end - BLOCK) + part * VECTOR;
            const byte_vector channels[3] = {bytes_load(from + at + aside[0]),
                                             bytes_load(from + at + aside[1]),
                                             bytes_load(from + at + aside[2])};
            bytes_store(to + at, join_channels(channels, part));
        }
    }
    pick_singly(picks, from + end, 3, to + end);
}

static void pick_channels(const int32_t picks[3], const stoker_image *from,
                          const stoker_image *to) {
    stoker_image source = *from;
    stoker_image target = *to;
    join_rows(&source, &target);
    for (int32_t row = 0; row < source.shape.height; row++) {
        pick_row(picks, image_row(&source, row), shape_row_bytes(source.shape),
                 image_row(&target, row));
    }
}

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
    table->colour.pick_channels = pick_channels;
    table->colour.sum_levels = sum_levels;
    table->colour.column_extremes = column_extremes;
}
