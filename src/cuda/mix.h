/* The body of the kernel that does MixUp and CutMix in place. It compiles for the host too. */
#ifndef STOKER_CUDA_MIX_H
#define STOKER_CUDA_MIX_H

#include "cuda/unpack.h"

typedef struct mix_task {
    stoker_stack stack; /* on the device */
    uint64_t images;
    int32_t item_size;
    bool cut;
    blend_shares shares;
    int32_t left; /* of a cut's box */
    int32_t top;
    int32_t right;
    int32_t bottom;
} mix_task;

ALWAYS_INLINE uint32_t blend_bits(uint32_t own, uint32_t other, stoker_dtype dtype,
                                  blend_shares shares) {
    switch (dtype) {
    case STOKER_UINT8:
        return blended_level((uint8_t)own, (uint8_t)other, blend_level_share(shares));
    case STOKER_UINT16:
        return (uint32_t)(blended_float((float)own, (float)other, shares) + 0.5F);
    case STOKER_FLOAT16:
        return to_float16(
            blended_float(from_float16((uint16_t)own), from_float16((uint16_t)other), shares));
    case STOKER_BFLOAT16:
        return to_bfloat16(
            blended_float(from_bfloat16((uint16_t)own), from_bfloat16((uint16_t)other), shares));
    default:
        return float_bits(blended_float(bits_float(own), bits_float(other), shares));
    }
}

ALWAYS_INLINE bool is_in_box(const mix_task *task, uint64_t item) {
    const stoker_shape shape = task->stack.shape;
    const uint64_t pixel = task->stack.planar ? item : item / shape.channels;
    const int32_t x = (int32_t)(pixel % shape.width);
    const int32_t y = (int32_t)(pixel / shape.width % shape.height);
    return x >= task->left && x < task->right && y >= task->top && y < task->bottom;
}

/* The share of one of so many threads. Each takes its items through all of the images. */
ALWAYS_INLINE void mix_share(const mix_task *task, uint64_t thread, uint64_t threads) {
    const stoker_shape shape = task->stack.shape;
    const uint64_t items = (uint64_t)shape.height * shape.width * shape.channels;
    uint8_t *const pixels = task->stack.pixels;
    for (uint64_t item = thread; item < items; item += threads) {
        if (task->cut && !is_in_box(task, item)) {
            continue;
        }
        uint32_t other = load_bits(pixels, (task->images - 1) * items + item, task->item_size);
        for (uint64_t place = item; place < task->images * items; place += items) {
            const uint32_t own = load_bits(pixels, place, task->item_size);
            store_bits(pixels, place, task->item_size,
                       task->cut ? other : blend_bits(own, other, shape.dtype, task->shares));
            other = own;
        }
    }
}

#endif
