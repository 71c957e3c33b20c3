/* JPEG's pixel stages on NEON. */
#include "kernel/unstuff.h"

#include <arm_neon.h>

enum { VECTOR = 16, WORDS = VECTOR / 2 };

/* ---- Unstuffing ---- */

ALWAYS_INLINE uint8x16_t find_full(const uint8_t *from) {
    return vceqq_u8(vld1q_u8(from), vdupq_n_u8(0xff));
}

ALWAYS_INLINE bool run_has_marker(const uint8_t *from) {
    uint8x16_t followers = vdupq_n_u8(0);
    for (size_t x = 0; x < UNSTUFF_RUN; x += VECTOR) {
        followers = vorrq_u8(followers, vandq_u8(find_full(from + x), vld1q_u8(from + x + 1)));
    }
    return vmaxvq_u32(vreinterpretq_u32_u8(followers)) != 0;
}

/* Each byte keeps its own bit of eight, and three rounds of adding neighbours bring them together.
 */
ALWAYS_INLINE uint64_t run_full_bytes(const uint8_t *from) {
    const uint8x16_t own_bit = vreinterpretq_u8_u64(vdupq_n_u64(UINT64_C(0x8040201008040201)));
    uint8x16_t bits[UNSTUFF_RUN / VECTOR];
    for (size_t part = 0; part < COUNT_OF(bits); part++) {
        bits[part] = vandq_u8(find_full(from + part * VECTOR), own_bit);
    }
    const uint8x16_t fours = vpaddq_u8(vpaddq_u8(bits[0], bits[1]), vpaddq_u8(bits[2], bits[3]));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)), 0);
}

ALWAYS_INLINE void run_copy(const uint8_t *from, uint8_t *to) {
    memcpy(to, from, UNSTUFF_RUN);
}

/* ---- The inverse DCT ----
 *
 * A pass works on four lines at a time, as four vectors: vector n holds input 2n of each line, and
 * then input 2n + 1. So a block is eight vectors, the left four columns first. */

/* The slots of each of those lie within this many vectors, from this slot on. */
static const struct {
    int first;
    int vectors;
} windows[8] = {{0, 2}, {3, 3}, {10, 4}, {21, 4}, {14, 4}, {25, 4}, {39, 3}, {48, 2}};

static uint8_t picks[8][VECTOR];

static int slot_of(int vector, int word) {
    return zigzag_slots[vector % 4 * 2 + word / 4][vector / 4 * 4 + word % 4];
}

static void make_picks(void) {
    for (int vector = 0; vector < 8; vector++) {
        for (int byte = 0; byte < VECTOR; byte++) {
            const int place = slot_of(vector, byte / 2) - windows[vector].first;
            picks[vector][byte] = (uint8_t)(2 * place + byte % 2);
        }
    }
}

static void arrange_quantizers(quantizers *steps) {
    for (int word = 0; word < BLOCK_SLOTS; word++) {
        steps->arranged[word] = steps->zigzag[slot_of(word / WORDS, word % WORDS)];
    }
}

ALWAYS_INLINE int16x8_t load_inputs(const int16_t *block, const quantizers *steps, size_t vector) {
    const uint8_t *const window = (const uint8_t *)(block + windows[vector].first);
    const uint8x16_t order = vld1q_u8(picks[vector]);
    uint8x16_t sorted;
    if (windows[vector].vectors == 2) {
        sorted = vqtbl2q_u8(vld1q_u8_x2(window), order);
    } else if (windows[vector].vectors == 3) {
        sorted = vqtbl3q_u8(vld1q_u8_x3(window), order);
    } else {
        sorted = vqtbl4q_u8(vld1q_u8_x4(window), order);
    }
    return vmulq_s16(vreinterpretq_s16_u8(sorted), vld1q_s16(steps->arranged + vector * WORDS));
}

/* Sums wrap. GCC writes the signed intrinsics as C's operators, for which that is undefined. */
ALWAYS_INLINE int32x4_t add(int32x4_t a, int32x4_t b) {
    return vreinterpretq_s32_u32(vaddq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}

ALWAYS_INLINE int32x4_t subtract(int32x4_t a, int32x4_t b) {
    return vreinterpretq_s32_u32(vsubq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}

ALWAYS_INLINE int32x4_t odd_part(const int16x8_t inputs[4], int output) {
    const int16x4_t factors = vld1_s16(idct_odd[output]);
    int32x4_t sum = vmull_high_lane_s16(inputs[0], factors, 0);
    sum = vmlal_high_lane_s16(sum, inputs[1], factors, 1);
    sum = vmlal_high_lane_s16(sum, inputs[2], factors, 2);
    return vmlal_high_lane_s16(sum, inputs[3], factors, 3);
}

/* Outputs i and 3 - i have the same share of inputs 0 and 4, and opposite shares of 2 and 6. */
ALWAYS_INLINE void even_parts(const int16x8_t inputs[4], int32_t bias, int32x4_t even[4]) {
    const int32x4_t base = vmlal_n_s16(vdupq_n_s32(bias), vget_low_s16(inputs[0]), idct_even[0][0]);
    for (int output = 0; output < 2; output++) {
        const int16x4_t factors = vld1_s16(idct_even[output]);
        const int32x4_t same = vmlal_lane_s16(base, vget_low_s16(inputs[2]), factors, 2);
        int32x4_t opposite = vmull_lane_s16(vget_low_s16(inputs[1]), factors, 1);
        opposite = vmlal_lane_s16(opposite, vget_low_s16(inputs[3]), factors, 3);
        even[output] = add(same, opposite);
        even[3 - output] = subtract(same, opposite);
    }
}

/* The eight outputs of four lines, before their shift. */
ALWAYS_INLINE void transform(const int16x8_t inputs[4], int32_t bias, int32x4_t sums[8]) {
    int32x4_t even[4];
    even_parts(inputs, bias, even);
    for (int output = 0; output < 4; output++) {
        const int32x4_t odd = odd_part(inputs, output);
        sums[output] = add(even[output], odd);
        sums[7 - output] = subtract(even[output], odd);
    }
}

/* Narrows four rows of four columns, and makes them two vectors of the second pass's inputs. */
ALWAYS_INLINE void turn(const int32x4_t rows[4], int16x8_t columns[2]) {
    const int16x8_t upper =
        vqshrn_high_n_s32(vqshrn_n_s32(rows[0], IDCT_FIRST_SHIFT), rows[1], IDCT_FIRST_SHIFT);
    const int16x8_t lower =
        vqshrn_high_n_s32(vqshrn_n_s32(rows[2], IDCT_FIRST_SHIFT), rows[3], IDCT_FIRST_SHIFT);
    const int16x8_t even = vuzp1q_s16(upper, lower);
    const int16x8_t odd = vuzp2q_s16(upper, lower);
    columns[0] = vuzp1q_s16(even, odd);
    columns[1] = vuzp2q_s16(even, odd);
}

ALWAYS_INLINE void transform_columns(const int16_t *block, const quantizers *steps, size_t side,
                                     int16x8_t upper[2], int16x8_t lower[2]) {
    const int16x8_t inputs[4] = {
        load_inputs(block, steps, 4 * side), load_inputs(block, steps, 4 * side + 1),
        load_inputs(block, steps, 4 * side + 2), load_inputs(block, steps, 4 * side + 3)};
    int32x4_t sums[8];
    transform(inputs, IDCT_FIRST_BIAS, sums);
    turn(sums, upper);
    turn(sums + 4, lower);
}

/* A narrowing shift goes no further than 16 bits, so the high words are taken first. */
ALWAYS_INLINE uint8x16_t to_levels(const int32x4_t sums[4]) {
    const int16x8_t first =
        vuzp2q_s16(vreinterpretq_s16_s32(sums[0]), vreinterpretq_s16_s32(sums[1]));
    const int16x8_t second =
        vuzp2q_s16(vreinterpretq_s16_s32(sums[2]), vreinterpretq_s16_s32(sums[3]));
    return vqshrun_high_n_s16(vqshrun_n_s16(first, IDCT_SECOND_SHIFT - 16), second,
                              IDCT_SECOND_SHIFT - 16);
}

ALWAYS_INLINE void store_two_rows(uint8x16_t rows, uint8_t *to, ptrdiff_t stride) {
    vst1_u8(to, vget_low_u8(rows));
    vst1_u8(to + stride, vget_high_u8(rows));
}

ALWAYS_INLINE void transform_rows(const int16x8_t inputs[4], uint8_t *corner, ptrdiff_t stride) {
    int32x4_t sums[8];
    transform(inputs, IDCT_SECOND_BIAS, sums);
    const uint8x16_t left = to_levels(sums);
    const uint8x16_t right = to_levels(sums + 4);
    const uint8x16_t even = vuzp1q_u8(left, right);
    const uint8x16_t odd = vuzp2q_u8(left, right);
    store_two_rows(vuzp1q_u8(even, odd), corner, stride);
    store_two_rows(vuzp2q_u8(even, odd), corner + 2 * stride, stride);
}

static void idct(int16_t *blocks, int32_t mcus, const block_place *places, int32_t mcu_blocks) {
    for (int32_t mcu = 0; mcu < mcus; mcu++) {
        for (int32_t index = 0; index < mcu_blocks; index++, blocks += BLOCK_SLOTS) {
            const block_place place = places[index];
            int16x8_t upper[4];
            int16x8_t lower[4];
            transform_columns(blocks, place.steps, 0, upper, lower);
            transform_columns(blocks, place.steps, 1, upper + 2, lower + 2);
            memset(blocks, 0, BLOCK_SLOTS * sizeof *blocks);
            uint8_t *const corner = place.corner + mcu * place.mcu_step;
            transform_rows(upper, corner, place.stride);
            transform_rows(lower, corner + 4 * place.stride, place.stride);
        }
    }
}

/* ---- Colour ---- */

/* Green's factors are even, and their halves fit in 16 bits. */
ALWAYS_INLINE int16x8_t green_gain(int16x8_t cb, int16x8_t cr) {
    const int32x4_t low = vmlal_n_s16(vmull_n_s16(vget_low_s16(cb), GREEN_FROM_CB / 2),
                                      vget_low_s16(cr), GREEN_FROM_CR / 2);
    const int32x4_t high =
        vmlal_high_n_s16(vmull_high_n_s16(cb, GREEN_FROM_CB / 2), cr, GREEN_FROM_CR / 2);
    return vrshrn_high_n_s32(vrshrn_n_s32(low, 15), high, 15);
}

ALWAYS_INLINE uint8x8_t add_luma(int16x8_t gain, uint8x8_t luma) {
    return vqmovun_s16(vreinterpretq_s16_u16(vaddw_u8(vreinterpretq_u16_s16(gain), luma)));
}

ALWAYS_INLINE uint8x8x3_t convert(const uint8_t *luma, const uint8_t *blue, const uint8_t *red) {
    const uint8x8_t y = vld1_u8(luma);
    const int16x8_t cb = vreinterpretq_s16_u16(vsubl_u8(vld1_u8(blue), vdup_n_u8(128)));
    const int16x8_t cr = vreinterpretq_s16_u16(vsubl_u8(vld1_u8(red), vdup_n_u8(128)));
    return (uint8x8x3_t){{add_luma(vaddq_s16(cr, vqrdmulhq_n_s16(cr, RED_FRACTION)), y),
                          add_luma(green_gain(cb, cr), y),
                          add_luma(vaddq_s16(cb, vqrdmulhq_n_s16(cb, BLUE_FRACTION)), y)}};
}

static void ycbcr_to_rgb(const uint8_t *luma, const uint8_t *blue, const uint8_t *red, size_t count,
                         uint8_t *to) {
    for (size_t x = 0; x < count; x += VECTOR) {
        const uint8x8x3_t early = convert(luma + x, blue + x, red + x);
        const uint8x8x3_t late = convert(luma + x + WORDS, blue + x + WORDS, red + x + WORDS);
        const uint8x16x3_t pixels = {{vcombine_u8(early.val[0], late.val[0]),
                                      vcombine_u8(early.val[1], late.val[1]),
                                      vcombine_u8(early.val[2], late.val[2])}};
        vst3q_u8(to + 3 * x, pixels);
    }
}

void blocks_init_neon(kernels *table) {
    make_picks();
    table->unstuff = unstuff_by_runs;
    table->arrange_quantizers = arrange_quantizers;
    table->idct = idct;
    table->ycbcr_to_rgb = ycbcr_to_rgb;
}
