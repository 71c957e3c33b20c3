/* The linear filters, for any level. Its file first defines `words`, a vector of WORDS signed
 * 16-bit items, `totals`, as many of 32 bits, and the operations that x86/stencil_avx2.c describes.
 */
#ifndef STOKER_KERNEL_STENCIL_LOOPS_H
#define STOKER_KERNEL_STENCIL_LOOPS_H

#include "kernel/kernels.h"

/* Four vectors at a time pay for the loop over the taps, and still leave registers. */
enum { RUN = MIN(4, ROW_ROUNDING / WORDS), RUN_ITEMS = RUN * WORDS, WORD_BITS = 16 };

ALWAYS_INLINE words load_at(const void *line, size_t item) {
    return load_words((const int16_t *)line + item);
}

ALWAYS_INLINE words round_fine(words fine) {
    return times_fraction(fine, splat(1 << (FRACTION_BITS - FINE_BITS)));
}

ALWAYS_INLINE void store_run(uint8_t *to, const words levels[RUN]) {
    for (size_t part = 0; part < RUN; part += 2) {
        store_levels(to + part * WORDS, levels[part], levels[part + 1]);
    }
}

static void widen(const uint8_t *from, size_t count, int32_t shift, int16_t *to) {
    if (count < WORDS) {
        widen_c(from, count, shift, to);
        return;
    }
    const words scale = splat((int16_t)(1 << shift));
    const size_t last = count - WORDS;
#pragma GCC unroll 2
    for (size_t item = 0; item < last; item += WORDS) {
        store_words(to + item, multiply(load_levels(from + item), scale));
    }
    store_words(to + last, multiply(load_levels(from + last), scale));
}

ALWAYS_INLINE words slid(const uint8_t *entering, const uint8_t *leaving, const int16_t *sums,
                         size_t item) {
    const words change = subtract(load_levels(entering + item), load_levels(leaving + item));
    return add(load_at(sums, item), change);
}

static void slide(const uint8_t *entering, const uint8_t *leaving, size_t count, int16_t *sums) {
    if (count < WORDS) {
        slide_c(entering, leaving, count, sums);
        return;
    }
    /* The last vector may overlap the one before it, and so is read first. */
    const size_t last = count - WORDS;
    const words ending = slid(entering, leaving, sums, last);
#pragma GCC unroll 2
    for (size_t item = 0; item < last; item += WORDS) {
        store_words(sums + item, slid(entering, leaving, sums, item));
    }
    store_words(sums + last, ending);
}

/* ---- Folding ---- */

ALWAYS_INLINE void fold_run(const void *const *middle, const int16_t *weights, int32_t radius,
                            size_t first, words sums[RUN]) {
    for (size_t part = 0; part < RUN; part++) {
        const words own = load_at(*middle, first + part * WORDS);
        sums[part] = times_fraction(add(own, own), splat(weights[0]));
    }
    for (ptrdiff_t distance = 1; distance <= radius; distance++) {
        for (size_t part = 0; part < RUN; part++) {
            const size_t item = first + part * WORDS;
            const words both =
                add(load_at(middle[-distance], item), load_at(middle[distance], item));
            sums[part] = add(sums[part], times_fraction(both, splat(weights[distance])));
        }
    }
}

ALWAYS_INLINE void fold_line(const void *const *restrict lines, const int16_t *restrict weights,
                             int32_t radius, size_t count, bool to_levels, void *restrict to) {
    for (size_t first = 0; first < count; first += RUN_ITEMS) {
        words sums[RUN];
        fold_run(lines + radius, weights, radius, first, sums);
        for (size_t part = 0; part < RUN; part++) {
            if (to_levels) {
                sums[part] = round_fine(sums[part]);
            } else {
                store_words((int16_t *)to + first + part * WORDS, sums[part]);
            }
        }
        if (to_levels) {
            store_run((uint8_t *)to + first, sums);
        }
    }
}

/* With a small constant radius, the lines and the weights stay in registers. */
ALWAYS_INLINE void fold_any(const void *const *lines, const int16_t *weights, int32_t radius,
                            size_t count, bool to_levels, void *to) {
    switch (radius) {
    case 1:
        fold_line(lines, weights, 1, count, to_levels, to);
        break;
    case 2:
        fold_line(lines, weights, 2, count, to_levels, to);
        break;
    case 3:
        fold_line(lines, weights, 3, count, to_levels, to);
        break;
    default:
        fold_line(lines, weights, radius, count, to_levels, to);
    }
}

static void fold(const void *const *lines, const int16_t *weights, int32_t radius, size_t count,
                 int16_t *to) {
    fold_any(lines, weights, radius, count, false, to);
}

static void fold_to_levels(const void *const *lines, const int16_t *weights, int32_t radius,
                           size_t count, uint8_t *to) {
    fold_any(lines, weights, radius, count, true, to);
}

/* ---- Convolving ---- */

ALWAYS_INLINE void add_taps(const void *const *taps, int32_t count, size_t first, words sums[RUN]) {
    for (size_t part = 0; part < RUN; part++) {
        sums[part] = count ? load_at(taps[0], first + part * WORDS) : splat(0);
    }
    for (int32_t tap = 1; tap < count; tap++) {
        for (size_t part = 0; part < RUN; part++) {
            sums[part] = add(sums[part], load_at(taps[tap], first + part * WORDS));
        }
    }
}

ALWAYS_INLINE void convolve_line(const void *const *restrict taps,
                                 const weight_group *restrict groups, int32_t group_count,
                                 int32_t shift, size_t count, uint8_t *restrict to) {
    for (size_t first = 0; first < count; first += RUN_ITEMS) {
        totals sums[RUN];
        for (size_t part = 0; part < RUN; part++) {
            sums[part] = splat_totals(1 << (shift - 1));
        }
        const void *const *next = taps;
        for (const weight_group *pair = groups; pair < groups + group_count; pair += 2) {
            words both[2][RUN];
            add_taps(next, pair[0].count, first, both[0]);
            add_taps(next + pair[0].count, pair[1].count, first, both[1]);
            next += pair[0].count + pair[1].count;
            for (size_t part = 0; part < RUN; part++) {
                sums[part] = add_products(sums[part], both[0][part], both[1][part],
                                          (int16_t)pair[0].weight, (int16_t)pair[1].weight);
            }
        }
        words levels[RUN];
        for (size_t part = 0; part < RUN; part++) {
            levels[part] = narrow(sums[part], shift);
        }
        store_run(to + first, levels);
    }
}

/* One small weight needs only the high half of its product. */
ALWAYS_INLINE void average_line(const void *const *restrict taps, int32_t tap_count, int16_t weight,
                                int32_t shift, size_t count, uint8_t *restrict to) {
    const words rest = splat((int16_t)(1 << (FRACTION_BITS + WORD_BITS - shift)));
    for (size_t first = 0; first < count; first += RUN_ITEMS) {
        words levels[RUN];
        add_taps(taps, tap_count, first, levels);
        for (size_t part = 0; part < RUN; part++) {
            levels[part] = times_fraction(multiply_high(levels[part], splat(weight)), rest);
        }
        store_run(to + first, levels);
    }
}

static void average(const void *const *taps, weight_group group, int32_t shift, size_t count,
                    uint8_t *to) {
    if (group.count == 5) {
        average_line(taps, 5, (int16_t)group.weight, shift, count, to);
    } else {
        average_line(taps, group.count, (int16_t)group.weight, shift, count, to);
    }
}

/* With constant counts the taps stay in registers: these are those of the 3x3 filters. */
static void convolve_pair(const void *const *taps, weight_group first, weight_group second,
                          int32_t shift, size_t count, uint8_t *to) {
    if (first.count == 8 && second.count == 1) {
        const weight_group pair[2] = {{8, first.weight}, {1, second.weight}};
        convolve_line(taps, pair, 2, shift, count, to);
    } else if (first.count == 4 && second.count == 1) {
        const weight_group pair[2] = {{4, first.weight}, {1, second.weight}};
        convolve_line(taps, pair, 2, shift, count, to);
    } else {
        const weight_group pair[2] = {first, second};
        convolve_line(taps, pair, 2, shift, count, to);
    }
}

static void convolve(const void *const *taps, const weight_groups *weights, size_t count,
                     uint8_t *to) {
    const weight_group *const groups = weights->groups;
    if (weights->count != 2) {
        convolve_line(taps, groups, weights->count, weights->shift, count, to);
    } else if (groups[1].count == 0 && weights->shift > WORD_BITS) {
        average(taps, groups[0], weights->shift, count, to);
    } else {
        convolve_pair(taps, groups[0], groups[1], weights->shift, count, to);
    }
}

/* ---- Mixing a filtered line with the image's own ---- */

static void blend(const int16_t *own, float factor, bool backwards, size_t count,
                  uint8_t *filtered) {
    for (size_t first = 0; first < count; first += RUN_ITEMS) {
        words levels[RUN];
        for (size_t part = 0; part < RUN; part++) {
            const words before = load_at(own, first + part * WORDS);
            const words after = load_levels(filtered + first + part * WORDS);
            levels[part] =
                backwards ? blend_words(after, before, factor) : blend_words(before, after, factor);
        }
        store_run(filtered + first, levels);
    }
}

static void find_edges(const int16_t *own, const int16_t *blurred, int16_t fraction,
                       int16_t threshold, size_t count, int16_t *changes, int16_t *marks) {
    for (size_t item = 0; item < count; item += WORDS) {
        const words fine = load_at(own, item);
        const words difference = subtract(fine, load_at(blurred, item));
        const words raised = add(fine, times_fraction(difference, splat(fraction)));
        const words clamped = least(most(raised, splat(0)), splat(UINT8_MAX << FINE_BITS));
        const words over = sign_bits(subtract(splat(threshold), magnitude(difference)));
        store_words(changes + item, subtract(clamped, fine));
        store_words(marks + item, both_bits(over, splat(EDGE_MARK)));
    }
}

static void raise_edges(const int16_t *own, const int16_t *changes, const int16_t *marks,
                        size_t count, uint8_t *to) {
    for (size_t first = 0; first < count; first += RUN_ITEMS) {
        words levels[RUN];
        for (size_t part = 0; part < RUN; part++) {
            const size_t item = first + part * WORDS;
            const words change = load_at(changes, item);
            const words mark = load_at(marks, item);
            const words share = times_fraction(add(change, change), add(mark, mark));
            levels[part] = round_fine(add(load_at(own, item), share));
        }
        store_run(to + first, levels);
    }
}

static void use_stencil_loops(stencil_kernels *table) {
    table->widen = widen;
    table->slide = slide;
    table->fold = fold;
    table->fold_to_levels = fold_to_levels;
    table->convolve = convolve;
    table->blend = blend;
    table->find_edges = find_edges;
    table->raise_edges = raise_edges;
}

#endif
