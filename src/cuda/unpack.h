/* The body of the kernel that finishes parcels. It compiles for the host too. */
#ifndef STOKER_CUDA_UNPACK_H
#define STOKER_CUDA_UNPACK_H

#include "engine/parcel.h"
#include "kernel/items.h"

/* All of its pointers are the device's. */
typedef struct unpack_task {
    const parcel_head *head;
    const uint8_t *decoded; /* a JPEG's dense RGB pixels, all of them, as they are stored */
    uint8_t *to;
} unpack_task;

enum { DECODED_CHANNELS = 3, MOST_CHANNELS = 4, TABLE_LEVELS = 256 };

typedef struct pixel_levels {
    uint8_t of[MOST_CHANNELS];
} pixel_levels;

ALWAYS_INLINE const uint8_t *part_of(const parcel_head *head, uint64_t offset) {
    return (const uint8_t *)head + offset;
}

/* The inputs of one output, along one axis. */
typedef struct input_window {
    int64_t start; /* in bytes */
    int64_t step;
    int32_t length;
    const int32_t *weights; /* NULL without a resize */
} input_window;

ALWAYS_INLINE input_window window_of(const parcel_head *head, const parcel_axis *axis,
                                     int32_t outputs, int32_t output, int64_t step) {
    int32_t first = axis->mirrored_after ? outputs - 1 - output : output;
    input_window found = {0, axis->mirrored_before ? -step : step, 1, NULL};
    if (axis->records) {
        const int32_t *const record = (const int32_t *)part_of(head, axis->records) +
                                      (int64_t)first * (AXIS_WEIGHTS + axis->taps);
        first = record[AXIS_FIRST];
        found.length = record[AXIS_LENGTH];
        found.weights = record + AXIS_WEIGHTS;
    }
    found.start = (axis->mirrored_before ? axis->inputs - 1 - first : first) * step;
    return found;
}

ALWAYS_INLINE pixel_levels levels_of_sums(const int32_t *sums) {
    const pixel_levels levels = {
        {filtered_level(sums[0]), filtered_level(sums[1]), filtered_level(sums[2]), 0}};
    return levels;
}

ALWAYS_INLINE void add_weighted(int32_t *sums, const uint8_t *pixel, int32_t weight) {
    for (int32_t channel = 0; channel < DECODED_CHANNELS; channel++) {
        sums[channel] += pixel[channel] * weight;
    }
}

/* Each row is rounded to uint8 before the rows are mixed, as on the CPU. */
ALWAYS_INLINE pixel_levels resized_pixel(const uint8_t *corner, input_window across,
                                         input_window down) {
    int32_t sums[DECODED_CHANNELS] = {FILTER_HALF, FILTER_HALF, FILTER_HALF};
    for (int32_t row = 0; row < down.length; row++) {
        int32_t row_sums[DECODED_CHANNELS] = {FILTER_HALF, FILTER_HALF, FILTER_HALF};
        for (int32_t tap = 0; tap < across.length; tap++) {
            add_weighted(row_sums, corner + row * down.step + tap * across.step,
                         across.weights[tap]);
        }
        const pixel_levels narrowed = levels_of_sums(row_sums);
        add_weighted(sums, narrowed.of, down.weights[row]);
    }
    return levels_of_sums(sums);
}

ALWAYS_INLINE pixel_levels framed_pixel(const unpack_task *task, int32_t x, int32_t y) {
    const parcel_head *const head = task->head;
    const int64_t pixel = DECODED_CHANNELS;
    const int64_t row = head->stored_width * pixel;
    const input_window across =
        window_of(head, &head->across, head->shape.width, x, head->transposed ? row : pixel);
    const input_window down =
        window_of(head, &head->down, head->shape.height, y, head->transposed ? pixel : row);
    const uint8_t *const corner =
        task->decoded + head->top * row + head->left * pixel + across.start + down.start;
    if (across.weights && down.weights) {
        return resized_pixel(corner, across, down);
    }
    const pixel_levels levels = {{corner[0], corner[1], corner[2], 0}};
    return levels;
}

ALWAYS_INLINE pixel_levels packed_pixel(const parcel_head *head, uint64_t pixel) {
    const uint8_t *const from = part_of(head, head->payload) + pixel * head->shape.channels;
    pixel_levels levels = {{0}};
    for (int32_t channel = 0; channel < MOST_CHANNELS; channel++) {
        levels.of[channel] = channel < head->shape.channels ? from[channel] : 0;
    }
    return levels;
}

/* The finished pixel that the topmost patch has there, or NULL. */
ALWAYS_INLINE const uint8_t *patched_pixel(const parcel_head *head, int32_t x, int32_t y) {
    const parcel_patch *const patches = (const parcel_patch *)part_of(head, head->patches);
    for (int32_t index = head->patch_count; index-- > 0;) {
        const parcel_patch *const each = &patches[index];
        if (x >= each->left && x < each->left + each->width && y >= each->top &&
            y < each->top + each->height) {
            return part_of(head, each->pixels) + (uint64_t)(y - each->top) * each->stride +
                   (uint64_t)(x - each->left) * head->shape.channels * head->item_size;
        }
    }
    return NULL;
}

ALWAYS_INLINE uint32_t load_bits(const uint8_t *items, uint64_t index, int32_t size) {
    if (size == 4) {
        return ((const uint32_t *)items)[index];
    }
    return size == 2 ? ((const uint16_t *)items)[index] : items[index];
}

ALWAYS_INLINE void store_bits(uint8_t *items, uint64_t index, int32_t size, uint32_t bits) {
    if (size == 4) {
        ((uint32_t *)items)[index] = bits;
    } else if (size == 2) {
        ((uint16_t *)items)[index] = (uint16_t)bits;
    } else {
        items[index] = (uint8_t)bits;
    }
}

ALWAYS_INLINE void finish_pixel(const unpack_task *task, uint64_t pixel, uint64_t pixels) {
    const parcel_head *const head = task->head;
    const int32_t channels = head->shape.channels;
    const int32_t size = head->item_size;
    const bool planar = head->planar;
    const int32_t y = (int32_t)(pixel / (uint32_t)head->shape.width);
    const int32_t x = (int32_t)(pixel - (uint64_t)y * head->shape.width);
    const uint32_t *const table = head->table ? (const uint32_t *)part_of(head, head->table) : NULL;
    const uint8_t *const patched = patched_pixel(head, x, y);
    const pixel_levels levels =
        head->kind == PARCEL_JPEG ? framed_pixel(task, x, y) : packed_pixel(head, pixel);
    /* A constant bound keeps the levels in registers. */
    for (int32_t channel = 0; channel < MOST_CHANNELS; channel++) {
        if (channel < channels) {
            const uint8_t level = levels.of[channel];
            const uint32_t bits = table ? table[channel * TABLE_LEVELS + level] : level;
            store_bits(task->to, planar ? channel * pixels + pixel : pixel * channels + channel,
                       size, patched ? load_bits(patched, channel, size) : bits);
        }
    }
}

/* The share of one of so many threads. */
ALWAYS_INLINE void unpack_share(const unpack_task *task, uint64_t thread, uint64_t threads) {
    const parcel_head *const head = task->head;
    if (head->kind == PARCEL_FINISHED) {
        const uint8_t *const from = part_of(head, head->payload);
        const int32_t size = ((uintptr_t)task->to | head->payload_size) % 4 ? 1 : 4;
        const uint64_t items = head->payload_size / size;
        for (uint64_t index = thread; index < items; index += threads) {
            store_bits(task->to, index, size, load_bits(from, index, size));
        }
        return;
    }
    const uint64_t pixels = (uint64_t)head->shape.width * head->shape.height;
    for (uint64_t pixel = thread; pixel < pixels; pixel += threads) {
        finish_pixel(task, pixel, pixels);
    }
}

#endif
