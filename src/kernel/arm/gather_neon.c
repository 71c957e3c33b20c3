#include "kernel/gather.h"

#include <arm_neon.h>

/* Four pixels of PIXEL_LANES bytes, closed up. It spoils up to 12 bytes past them. */
ALWAYS_INLINE void store_pixels(uint8_t *to, uint8x16_t pixels, size_t channels) {
    vst1q_u8(to, vqtbl1q_u8(pixels, vld1q_u8(closing_picks[channels - 1])));
}

/* Mixes each of four places with its neighbour on the right. */
ALWAYS_INLINE int16x8x2_t blend_across(const uint8_t *pixels, const uint32_t *offsets,
                                       size_t channels, uint8x16_t right) {
    static const uint8_t first[16] = {0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27};
    const uint8x16x2_t taps = {
        {vcombine_u8(vld1_u8(pixels + offsets[0]), vld1_u8(pixels + offsets[1])),
         vcombine_u8(vld1_u8(pixels + offsets[2]), vld1_u8(pixels + offsets[3]))}};
    const uint8x16_t near = vqtbl2q_u8(taps, vld1q_u8(first));
    const uint8x16_t far =
        vqtbl2q_u8(taps, vaddq_u8(vld1q_u8(first), vdupq_n_u8((uint8_t)channels)));
    const uint8x16_t left = vsubq_u8(vdupq_n_u8(1 << BILINEAR_BITS), right);
    const uint16x8_t low = vmlal_u8(vmull_u8(vget_low_u8(near), vget_low_u8(left)),
                                    vget_low_u8(far), vget_low_u8(right));
    const uint16x8_t high = vmlal_high_u8(vmull_high_u8(near, left), far, right);
    return (int16x8x2_t){{vreinterpretq_s16_u16(low), vreinterpretq_s16_u16(high)}};
}

ALWAYS_INLINE uint8x8_t blend_down(int16x8_t upper, int16x8_t lower, uint16x8_t down, bool rounds) {
    const int16x8_t change = vqrdmulhq_s16(vsubq_s16(lower, upper), vreinterpretq_s16_u16(down));
    const int16x8_t bias = vdupq_n_s16((int16_t)(rounds << (BILINEAR_BITS - 1)));
    return vqshrun_n_s16(vaddq_s16(vaddq_s16(upper, bias), change), BILINEAR_BITS);
}

static void bilinear(const warp_source *given, place_row places, uint8_t *to) {
    static const uint8_t across_picks[16] = {1, 1, 1, 1, 5, 5, 5, 5, 9, 9, 9, 9, 13, 13, 13, 13};
    const warp_source from = *given;
    const size_t channels = from.pixel_bytes;
    if (channels == 1 || channels > PIXEL_LANES) {
        bilinear_neon(given, places, to);
        return;
    }
    for (size_t index = 0; index < places.count; index += 4, to += 4 * channels) {
        const uint16x8_t fractions = vreinterpretq_u16_u32(vld1q_u32(places.fractions + index));
        const uint8x16_t right = vrshrq_n_u8(
            vqtbl1q_u8(vreinterpretq_u8_u16(fractions), vld1q_u8(across_picks)), 8 - BILINEAR_BITS);
        const uint16x8_t down = vshrq_n_u16(vtrn2q_u16(fractions, fractions), 1);
        const uint32_t *const offsets = places.offsets + index;
        const int16x8x2_t upper = blend_across(from.pixels, offsets, channels, right);
        const int16x8x2_t lower = blend_across(from.pixels + from.stride, offsets, channels, right);
        store_pixels(
            to,
            vcombine_u8(
                blend_down(upper.val[0], lower.val[0], vzip1q_u16(down, down), from.rounds),
                blend_down(upper.val[1], lower.val[1], vzip2q_u16(down, down), from.rounds)),
            channels);
    }
}

/* `spaced` gives each tap PIXEL_LANES bytes. */
ALWAYS_INLINE uint16x4_t cubic_pixel(warp_source from, uint32_t offset, const int16_t *weights,
                                     uint8x16_t spaced) {
    const int16x4_t across = vld1_s16(weights);
    int32x4_t sum = vdupq_n_s32(from.rounds << (2 * CUBIC_BITS - 1));
#pragma GCC unroll 4
    for (size_t tap = 0; tap < 4; tap++) {
        const uint8x16_t taps =
            vqtbl1q_u8(vld1q_u8(from.pixels + tap * from.stride + offset), spaced);
        const int16x8_t near = vreinterpretq_s16_u16(vmovl_u8(vget_low_u8(taps)));
        const int16x8_t far = vreinterpretq_s16_u16(vmovl_high_u8(taps));
        int32x4_t mixed = vmull_lane_s16(vget_low_s16(near), across, 0);
        mixed = vmlal_high_lane_s16(mixed, near, across, 1);
        mixed = vmlal_lane_s16(mixed, vget_low_s16(far), across, 2);
        mixed = vmlal_high_lane_s16(mixed, far, across, 3);
        sum = vmlaq_n_s32(sum, mixed, weights[4 + tap]);
    }
    return vqmovun_s32(vshrq_n_s32(sum, 2 * CUBIC_BITS));
}

static void bicubic(const warp_source *given, place_row places, uint8_t *to) {
    const warp_source from = *given;
    const size_t channels = from.pixel_bytes;
    if (channels > PIXEL_LANES) {
        bicubic_c(given, places, to);
        return;
    }
    uint8_t spaced[16];
    for (size_t byte = 0; byte < sizeof spaced; byte++) {
        spaced[byte] = (uint8_t)(byte / PIXEL_LANES * channels + byte % PIXEL_LANES);
    }
    for (size_t start = 0; start < places.count; start += WARP_GROUP) {
        cubic_group group;
        weigh_group(places.fractions + start, from.sharpness, &group);
        for (size_t index = 0; index < WARP_GROUP; index += 4, to += 4 * channels) {
            uint16x4_t pixels[4];
            for (size_t each = 0; each < 4; each++) {
                pixels[each] = cubic_pixel(from, places.offsets[start + index + each],
                                           group.weights[index + each], vld1q_u8(spaced));
            }
            store_pixels(to,
                         vqmovn_high_u16(vqmovn_u16(vcombine_u16(pixels[0], pixels[1])),
                                         vcombine_u16(pixels[2], pixels[3])),
                         channels);
        }
    }
}

/* Three rounds of interleaving the first four rows with the last four. */
ALWAYS_INLINE void transpose_plane(uint8x8_t rows[8]) {
    for (size_t round = 0; round < 3; round++) {
        uint8x8_t after[8];
        for (size_t row = 0; row < 4; row++) {
            after[2 * row] = vzip1_u8(rows[row], rows[row + 4]);
            after[2 * row + 1] = vzip2_u8(rows[row], rows[row + 4]);
        }
        for (size_t row = 0; row < 8; row++) {
            rows[row] = after[row];
        }
    }
}

ALWAYS_INLINE void transpose_grey(const uint8_t *from, ptrdiff_t from_stride, uint8_t *to,
                                  ptrdiff_t to_stride) {
    uint8x8_t rows[8];
    for (ptrdiff_t row = 0; row < 8; row++) {
        rows[row] = vld1_u8(from + row * from_stride);
    }
    transpose_plane(rows);
    for (ptrdiff_t row = 0; row < 8; row++) {
        vst1_u8(to + row * to_stride, rows[row]);
    }
}

ALWAYS_INLINE void transpose_colour(const uint8_t *from, ptrdiff_t from_stride, uint8_t *to,
                                    ptrdiff_t to_stride) {
    uint8x8_t planes[3][8];
    for (ptrdiff_t row = 0; row < 8; row++) {
        const uint8x8x3_t pixels = vld3_u8(from + row * from_stride);
        for (size_t channel = 0; channel < 3; channel++) {
            planes[channel][row] = pixels.val[channel];
        }
    }
    for (size_t channel = 0; channel < 3; channel++) {
        transpose_plane(planes[channel]);
    }
    for (ptrdiff_t row = 0; row < 8; row++) {
        const uint8x8x3_t pixels = {{planes[0][row], planes[1][row], planes[2][row]}};
        vst3_u8(to + row * to_stride, pixels);
    }
}

static void transpose(const stoker_image *from, const stoker_image *to) {
    if (shape_pixel_bytes(from->shape) == 3) {
        transpose_by_squares(*from, *to, 8, 3, transpose_colour);
    } else if (shape_pixel_bytes(from->shape) == 1) {
        transpose_by_squares(*from, *to, 8, 1, transpose_grey);
    } else {
        transpose_c(from, to);
    }
}

void gather_init_neon(kernels *table) {
    table->warp.transpose = transpose;
    table->warp.bilinear = bilinear;
    table->warp.bicubic = bicubic;
}
