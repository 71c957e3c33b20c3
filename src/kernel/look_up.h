/* The loops of look_up, for the levels that load each item from the table by itself. The file that
 * includes this one defines look_up_block. */
#ifndef STOKER_KERNEL_LOOK_UP_H
#define STOKER_KERNEL_LOOK_UP_H

#include "kernel/kernels.h"

enum { LOOKUP_BLOCK = 32 };

/* Levels whose items are neighbours in the target. */
typedef struct lookup_run {
    const uint32_t (*tables)[256];
    const uint8_t *levels;
    int step;   /* from one level to the next */
    int period; /* how many tables take turns */
    int size;   /* of an item */
} lookup_run;

ALWAYS_INLINE const uint32_t *run_item(lookup_run run, int index) {
    return &run.tables[index % run.period][run.levels[(ptrdiff_t)index * run.step]];
}

/* Stores LOOKUP_BLOCK bytes of items from `first` on. If streaming, `to` is aligned to as many. */
ALWAYS_INLINE void look_up_block(lookup_run run, int first, uint8_t *to, bool streaming);

/* These two return where they stopped, and move the run on. */
ALWAYS_INLINE uint8_t *look_up_pixel(lookup_run *run, uint8_t *to) {
    for (int index = 0; index < run->period; index++, to += run->size) {
        memcpy(to, run_item(*run, index), (size_t)run->size);
    }
    run->levels += (ptrdiff_t)run->period * run->step;
    return to;
}

ALWAYS_INLINE uint8_t *look_up_blocks(lookup_run *run, uint8_t *to, const uint8_t *end,
                                      bool streaming) {
    const int items = LOOKUP_BLOCK / run->size;
    while (end - to >= (ptrdiff_t)run->period * LOOKUP_BLOCK) {
#pragma GCC unroll 4
        for (int block = 0; block < run->period; block++, to += LOOKUP_BLOCK) {
            look_up_block(*run, block * items, to, streaming);
        }
        run->levels += (ptrdiff_t)items * run->period * run->step;
    }
    return to;
}

ALWAYS_INLINE void look_up_run(lookup_run run, uint8_t *to, const uint8_t *end, bool streaming) {
    /* Whole pixels reach a boundary within a block's worth of them, or never. */
    for (int pixel = 0; pixel < LOOKUP_BLOCK && to < end && (uintptr_t)to % LOOKUP_BLOCK; pixel++) {
        to = look_up_pixel(&run, to);
    }
    if (streaming && (uintptr_t)to % LOOKUP_BLOCK == 0) {
        to = look_up_blocks(&run, to, end, true);
    } else {
        to = look_up_blocks(&run, to, end, false);
    }
    while (to < end) {
        to = look_up_pixel(&run, to);
    }
}

ALWAYS_INLINE void look_up_planes(const lookup_table *table, const stoker_image *from,
                                  write_target to, int step, int period, int size) {
    const size_t line_bytes = (size_t)from->shape.width * (size_t)period * (size_t)size;
    uint8_t *line = to.start;
    for (int plane = 0; plane < step; plane++) {
        for (int32_t row = 0; row < from->shape.height; row++, line += line_bytes) {
            const lookup_run run = {table->values + plane, image_row(from, row) + plane, step,
                                    period, size};
            look_up_run(run, line, line + line_bytes, to.streaming);
        }
    }
}

ALWAYS_INLINE void look_up_channels(const lookup_table *table, const stoker_image *from,
                                    write_target to, int channels, int size) {
    if (to.planar || channels == 1) {
        look_up_planes(table, from, to, channels, 1, size);
    } else {
        look_up_planes(table, from, to, 1, channels, size);
    }
}

ALWAYS_INLINE void look_up_sized(const lookup_table *table, const stoker_image *from,
                                 write_target to, int size) {
    if (from->shape.channels == 1) {
        look_up_channels(table, from, to, 1, size);
    } else if (from->shape.channels == 3) {
        look_up_channels(table, from, to, 3, size);
    } else if (from->shape.channels == 4) {
        look_up_channels(table, from, to, 4, size);
    } else {
        look_up_c(table, from, to);
    }
}

static inline void look_up_in_blocks(const lookup_table *table, const stoker_image *from,
                                     write_target to) {
    const stoker_image joined = image_joined(from);
    if (table->item_size == 2) {
        look_up_sized(table, &joined, to, 2);
    } else {
        look_up_sized(table, &joined, to, 4);
    }
}

#endif
