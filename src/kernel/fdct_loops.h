/* From pixels to a JPEG's blocks, for any level; see stencil_loops.h. Each eight words of a vector
 * are a row or a column of a different block. */
#ifndef STOKER_KERNEL_FDCT_LOOPS_H
#define STOKER_KERNEL_FDCT_LOOPS_H

#include "kernel/stencil_loops.h"

static void rgb_to_ycbcr(const uint8_t *const rgb[3], size_t count, uint8_t *const ycbcr[3]) {
    for (size_t first = 0; first < count; first += 2 * (size_t)WORDS) {
        words levels[3][2];
#pragma GCC unroll 2
        for (size_t part = 0; part < 2; part++) {
            const size_t x = first + part * WORDS;
            const words green = load_levels(rgb[1] + x);
            const words over_red = subtract(green, load_levels(rgb[0] + x));
            const words over_blue = subtract(green, load_levels(rgb[2] + x));
#pragma GCC unroll 3
            for (int component = 0; component < 3; component++) {
                const int16_t *const weights = ycbcr_weights[component];
                const totals bias = splat_totals(component ? CHROMA_BIAS : LUMA_BIAS);
                const totals sum = add_products(bias, over_red, over_blue, weights[0], weights[1]);
                levels[component][part] = narrow(sum, YCBCR_BITS);
            }
            levels[0][part] = add(levels[0][part], green);
        }
        for (int component = 0; component < 3; component++) {
            store_levels(ycbcr[component] + first, levels[component][0], levels[component][1]);
        }
    }
}

static void downsample(const uint8_t *upper, const uint8_t *lower, size_t count, uint8_t *to) {
    /* Rounding alternates between neighbours. */
    static const int16_t biases[8] = {1, 2, 1, 2, 1, 2, 1, 2};
    const words quarter = splat(1 << (WORD_BITS - 2));
    for (size_t first = 0; first < count; first += RUN_ITEMS) {
        words means[RUN];
        for (size_t part = 0; part < RUN; part++) {
            const size_t x = 2 * (first + part * WORDS);
            const words sum = add(load_pair_sums(upper + x), load_pair_sums(lower + x));
            means[part] = multiply_high(add(sum, load_eight(biases)), quarter);
        }
        store_run(to + first, means);
    }
}

/* Three perfect shuffles. */
ALWAYS_INLINE void transpose(words lines[8]) {
#pragma GCC unroll 3
    for (int round = 0; round < 3; round++) {
        words zipped[8];
#pragma GCC unroll 4
        for (size_t line = 0; line < 4; line++) {
            zipped[2 * line] = zip_low(lines[line], lines[line + 4]);
            zipped[2 * line + 1] = zip_high(lines[line], lines[line + 4]);
        }
#pragma GCC unroll 8
        for (size_t line = 0; line < 8; line++) {
            lines[line] = zipped[line];
        }
    }
}

ALWAYS_INLINE void fdct_pass(words lines[8], int32_t shift) {
    const totals half = splat_totals(1 << (shift - 1));
    words sums[4];
    words differences[4];
#pragma GCC unroll 4
    for (size_t input = 0; input < 4; input++) {
        sums[input] = add(lines[input], lines[7 - input]);
        differences[input] = subtract(lines[input], lines[7 - input]);
    }
#pragma GCC unroll 4
    for (size_t output = 0; output < 4; output++) {
        /* Sums i and 3 - i have the same weight in outputs 0 and 4, and opposite ones in 2 and 6.
         */
        const words outer = output % 2 ? subtract(sums[0], sums[3]) : add(sums[0], sums[3]);
        const words inner = output % 2 ? subtract(sums[1], sums[2]) : add(sums[1], sums[2]);
        const totals even =
            add_products(half, outer, inner, idct_even[0][output], idct_even[1][output]);
        totals odd = add_products(half, differences[0], differences[1], idct_odd[0][output],
                                  idct_odd[1][output]);
        odd = add_products(odd, differences[2], differences[3], idct_odd[2][output],
                           idct_odd[3][output]);
        lines[2 * output] = narrow(even, shift);
        lines[2 * output + 1] = narrow(odd, shift);
    }
}

/* The items are under 2^14. */
ALWAYS_INLINE words times_fraction_down(words items, words fractions) {
    return multiply_high(add(items, items), fractions);
}

ALWAYS_INLINE words quantize(words row, const divisors *steps, size_t place) {
    const words size = add(magnitude(row), load_eight(steps->halves + place));
    const words scaled = times_fraction_down(size, load_eight(steps->reciprocals + place));
    const words quotient = times_fraction_down(scaled, load_eight(steps->scales + place));
    const words negative = sign_bits(row);
    return subtract(differing_bits(quotient, negative), negative);
}

/* For each eight zigzag slots: the first and the last row that they come from, and which bytes of
 * each row go where. */
static const uint8_t zigzag_rows[8][2] = {{0, 2}, {0, 4}, {1, 6}, {0, 4},
                                          {3, 7}, {1, 6}, {3, 7}, {5, 7}};
static _Alignas(CACHE_LINE) int16_t zigzag_picks[8][8][8];

ALWAYS_INLINE void store_zigzag(const words rows[8], int16_t *blocks) {
#pragma GCC unroll 8
    for (size_t eighth = 0; eighth < 8; eighth++) {
        words slots = splat(0);
#pragma GCC unroll 8
        for (size_t row = 0; row < 8; row++) {
            if (row >= zigzag_rows[eighth][0] && row <= zigzag_rows[eighth][1]) {
                const words picks = load_eight(zigzag_picks[eighth][row]);
                slots = differing_bits(slots, pick_bytes(rows[row], picks));
            }
        }
        store_eights(blocks + 8 * eighth, BLOCK_SLOTS, slots);
    }
}

static void fdct(const uint8_t *from, ptrdiff_t stride, size_t count, const divisors *steps,
                 int16_t *blocks) {
    for (size_t x = 0; x < count; x += WORDS) {
        words lines[8];
#pragma GCC unroll 8
        for (ptrdiff_t row = 0; row < 8; row++) {
            lines[row] = subtract(load_levels(from + row * stride + x), splat(128));
        }
        transpose(lines);
        fdct_pass(lines, FDCT_FIRST_SHIFT);
        transpose(lines);
        fdct_pass(lines, FDCT_SECOND_SHIFT);
#pragma GCC unroll 8
        for (size_t row = 0; row < 8; row++) {
            lines[row] = quantize(lines[row], steps, 8 * row);
        }
        store_zigzag(lines, blocks + 8 * x);
    }
}

static void use_fdct_loops(stencil_kernels *table) {
    memset(zigzag_picks, UINT8_MAX, sizeof zigzag_picks);
    for (int row = 0; row < 8; row++) {
        for (int column = 0; column < 8; column++) {
            const int slot = zigzag_slots[row][column];
            zigzag_picks[slot / 8][row][slot % 8] = (int16_t)(2 * column | (2 * column + 1) << 8);
        }
    }
    table->rgb_to_ycbcr = rgb_to_ycbcr;
    table->downsample = downsample;
    table->fdct = fdct;
}

#endif
