/* Moving pixels about with NEON's loads and stores of interleaved channels. */
#include "kernel/look_up.h"

#include <arm_neon.h>

enum { VECTOR = 16 };

ALWAYS_INLINE uint8x16x4_t load_pixels(const uint8_t *from, int channels) {
    const uint8x16_t zero = vdupq_n_u8(0);
    if (channels == 1) {
        return (uint8x16x4_t){{vld1q_u8(from), zero, zero, zero}};
    }
    if (channels == 3) {
        const uint8x16x3_t three = vld3q_u8(from);
        return (uint8x16x4_t){{three.val[0], three.val[1], three.val[2], zero}};
    }
    return vld4q_u8(from);
}

ALWAYS_INLINE void store_pixels(uint8_t *to, uint8x16x4_t pixels, int channels) {
    if (channels == 1) {
        vst1q_u8(to, pixels.val[0]);
    } else if (channels == 3) {
        const uint8x16x3_t three = {{pixels.val[0], pixels.val[1], pixels.val[2]}};
        vst3q_u8(to, three);
    } else {
        vst4q_u8(to, pixels);
    }
}

ALWAYS_INLINE void mirror_channels(stoker_image from, stoker_image to, int channels) {
    const uint8x16_t reverse = {15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
    const ptrdiff_t last = from.shape.width - VECTOR;
    for (int32_t row = 0; row < from.shape.height; row++) {
        for (ptrdiff_t next = 0; next < from.shape.width; next += VECTOR) {
            const ptrdiff_t x = MIN(next, last);
            uint8x16x4_t pixels = load_pixels(image_row(&from, row) + x * channels, channels);
            for (int channel = 0; channel < channels; channel++) {
                pixels.val[channel] = vqtbl1q_u8(pixels.val[channel], reverse);
            }
            store_pixels(image_row(&to, row) + (last - x) * channels, pixels, channels);
        }
    }
}

static void mirror(const stoker_image *from, const stoker_image *to) {
    const bool wide_enough = from->shape.width >= VECTOR;
    if (wide_enough && from->shape.channels == 1) {
        mirror_channels(*from, *to, 1);
    } else if (wide_enough && from->shape.channels == 3) {
        mirror_channels(*from, *to, 3);
    } else if (wide_enough && from->shape.channels == 4) {
        mirror_channels(*from, *to, 4);
    } else {
        mirror_c(from, to);
    }
}

ALWAYS_INLINE void split_channels(stoker_image from, uint8_t *planes, int channels) {
    const ptrdiff_t width = from.shape.width;
    for (int32_t row = 0; row < from.shape.height; row++) {
        for (ptrdiff_t next = 0; next < width; next += VECTOR) {
            const ptrdiff_t x = MIN(next, width - VECTOR);
            const uint8x16x4_t pixels = load_pixels(image_row(&from, row) + x * channels, channels);
            for (ptrdiff_t channel = 0; channel < channels; channel++) {
                const ptrdiff_t line = channel * from.shape.height + row;
                vst1q_u8(planes + line * width + x, pixels.val[channel]);
            }
        }
    }
}

static void split_planes(const stoker_image *from, uint8_t *planes) {
    const stoker_image joined = image_joined(from);
    const bool wide_enough = joined.shape.width >= VECTOR;
    if (wide_enough && joined.shape.channels == 3) {
        split_channels(joined, planes, 3);
    } else if (wide_enough && joined.shape.channels == 4) {
        split_channels(joined, planes, 4);
    } else {
        split_planes_c(from, planes);
    }
}

/* A table of bytes would fill 16 registers for each byte of an item, so items are loaded singly. */
ALWAYS_INLINE uint32x4_t four_items(lookup_run run, int first) {
    uint32x4_t items = vld1q_dup_u32(run_item(run, first));
    items = vld1q_lane_u32(run_item(run, first + 1), items, 1);
    items = vld1q_lane_u32(run_item(run, first + 2), items, 2);
    return vld1q_lane_u32(run_item(run, first + 3), items, 3);
}

ALWAYS_INLINE uint8x16_t vector_of_items(lookup_run run, int first) {
    if (run.size == 4) {
        return vreinterpretq_u8_u32(four_items(run, first));
    }
    return vreinterpretq_u8_u16(vuzp1q_u16(vreinterpretq_u16_u32(four_items(run, first)),
                                           vreinterpretq_u16_u32(four_items(run, first + 4))));
}

ALWAYS_INLINE void look_up_block(lookup_run run, int first, uint8_t *to, bool streaming) {
    const uint8x16_t low = vector_of_items(run, first);
    const uint8x16_t high = vector_of_items(run, first + VECTOR / run.size);
    if (streaming) {
        /* This store has no intrinsic. Ordinary releases order it, so it needs no fence. */
        __asm__("stnp %q1, %q2, %0" : "=Q"(*(uint8_t(*)[LOOKUP_BLOCK])to) : "w"(low), "w"(high));
    } else {
        vst1q_u8(to, low);
        vst1q_u8(to + VECTOR, high);
    }
}

void layout_init_neon(kernels *table) {
    table->mirror = mirror;
    table->split_planes = split_planes;
    table->look_up = look_up_in_blocks;
}
