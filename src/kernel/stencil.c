/* Linear filters, and the first half of a JPEG's round trip, in plain C. */
#include "kernel/kernels.h"

static int16_t times_fraction(int32_t item, int32_t fraction) {
    return (int16_t)(((int16_t)item * fraction + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS);
}

static uint8_t to_level(int32_t value) {
    return (uint8_t)CLAMP(value, 0, UINT8_MAX);
}

static uint8_t fine_to_level(int32_t fine) {
    return to_level(times_fraction(fine, 1 << (FRACTION_BITS - FINE_BITS)));
}

void widen_c(const uint8_t *from, size_t count, int32_t shift, int16_t *to) {
    for (size_t item = 0; item < count; item++) {
        to[item] = (int16_t)(from[item] << shift);
    }
}

void slide_c(const uint8_t *entering, const uint8_t *leaving, size_t count, int16_t *sums) {
    for (size_t item = 0; item < count; item++) {
        sums[item] = (int16_t)(sums[item] + entering[item] - leaving[item]);
    }
}

static void fold_run(const void *const *lines, const int16_t *weights, int32_t radius, size_t first,
                     int16_t *restrict sums) {
    memset(sums, 0, ROW_ROUNDING * sizeof *sums);
    for (int32_t distance = 0; distance <= radius; distance++) {
        const int16_t *const before = (const int16_t *)lines[radius - distance] + first;
        const int16_t *const after = (const int16_t *)lines[radius + distance] + first;
        for (size_t item = 0; item < ROW_ROUNDING; item++) {
            const int16_t share = times_fraction(before[item] + after[item], weights[distance]);
            sums[item] = (int16_t)(sums[item] + share);
        }
    }
}

static void fold(const void *const *lines, const int16_t *weights, int32_t radius, size_t count,
                 int16_t *to) {
    for (size_t first = 0; first < count; first += ROW_ROUNDING) {
        fold_run(lines, weights, radius, first, to + first);
    }
}

static void fold_to_levels(const void *const *lines, const int16_t *weights, int32_t radius,
                           size_t count, uint8_t *to) {
    for (size_t first = 0; first < count; first += ROW_ROUNDING) {
        int16_t sums[ROW_ROUNDING];
        fold_run(lines, weights, radius, first, sums);
        for (size_t item = 0; item < ROW_ROUNDING; item++) {
            to[first + item] = fine_to_level(sums[item]);
        }
    }
}

static void convolve_run(const void *const *taps, const weight_groups *weights, size_t first,
                         uint8_t *to) {
    uint32_t sums[ROW_ROUNDING] = {0};
    for (int32_t group = 0; group < weights->count; group++) {
        const int16_t weight = (int16_t)weights->groups[group].weight;
        for (int32_t tap = 0; tap < weights->groups[group].count; tap++) {
            const int16_t *const line = (const int16_t *)*taps++ + first;
            for (size_t item = 0; item < ROW_ROUNDING; item++) {
                sums[item] += (uint32_t)(line[item] * weight);
            }
        }
    }
    const int32_t shift = weights->shift;
    for (size_t item = 0; item < ROW_ROUNDING; item++) {
        to[item] = to_level((int32_t)(sums[item] + (1U << (shift - 1))) >> shift);
    }
}

static void convolve(const void *const *taps, const weight_groups *weights, size_t count,
                     uint8_t *to) {
    for (size_t first = 0; first < count; first += ROW_ROUNDING) {
        convolve_run(taps, weights, first, to + first);
    }
}

static void blend(const int16_t *own, float factor, bool backwards, size_t count,
                  uint8_t *filtered) {
    for (size_t item = 0; item < count; item++) {
        const int32_t start = backwards ? filtered[item] : own[item];
        const int32_t end = backwards ? own[item] : filtered[item];
        filtered[item] = to_level((int32_t)((float)start + factor * (float)(end - start)));
    }
}

static void find_edges(const int16_t *own, const int16_t *blurred, int16_t fraction,
                       int16_t threshold, size_t count, int16_t *changes, int16_t *marks) {
    for (size_t item = 0; item < count; item++) {
        const int32_t difference = own[item] - blurred[item];
        const int32_t raised = own[item] + times_fraction(difference, fraction);
        changes[item] = (int16_t)(CLAMP(raised, 0, UINT8_MAX << FINE_BITS) - own[item]);
        marks[item] = MAX(difference, -difference) > threshold ? EDGE_MARK : 0;
    }
}

static void raise_edges(const int16_t *own, const int16_t *changes, const int16_t *marks,
                        size_t count, uint8_t *to) {
    for (size_t item = 0; item < count; item++) {
        to[item] = fine_to_level(own[item] + times_fraction(2 * changes[item], 2 * marks[item]));
    }
}

static void rgb_to_ycbcr(const uint8_t *const rgb[3], size_t count, uint8_t *const ycbcr[3]) {
    for (int component = 0; component < 3; component++) {
        const int16_t *const weights = ycbcr_weights[component];
        for (size_t x = 0; x < count; x++) {
            const int32_t green = rgb[1][x];
            const int32_t sum = weights[0] * (green - rgb[0][x]) + weights[1] * (green - rgb[2][x]);
            const int32_t bias = component ? CHROMA_BIAS : LUMA_BIAS + (green << YCBCR_BITS);
            ycbcr[component][x] = (uint8_t)((sum + bias) >> YCBCR_BITS);
        }
    }
}

static void downsample(const uint8_t *upper, const uint8_t *lower, size_t count, uint8_t *to) {
    for (size_t x = 0; x < count; x++) {
        const int32_t sum = upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1];
        to[x] = (uint8_t)((sum + 1 + (int32_t)(x % 2)) >> 2);
    }
}

/* Transforms the rows, and writes them as columns. */
static void fdct_pass(int16_t from[8][8], int16_t to[8][8], int shift) {
    for (size_t row = 0; row < 8; row++) {
        for (size_t output = 0; output < 4; output++) {
            int32_t even = 1 << (shift - 1);
            int32_t odd = even;
            for (size_t input = 0; input < 4; input++) {
                even += (from[row][input] + from[row][7 - input]) * idct_even[input][output];
                odd += (from[row][input] - from[row][7 - input]) * idct_odd[input][output];
            }
            to[2 * output][row] = (int16_t)(even >> shift);
            to[2 * output + 1][row] = (int16_t)(odd >> shift);
        }
    }
}

static int16_t quantize(int32_t coefficient, const divisors *steps, size_t place) {
    const int32_t size = MAX(coefficient, -coefficient) + steps->halves[place];
    const int32_t scaled = size * steps->reciprocals[place] >> FRACTION_BITS;
    const int32_t quotient = scaled * steps->scales[place] >> FRACTION_BITS;
    return (int16_t)(coefficient < 0 ? -quotient : quotient);
}

static void fdct(const uint8_t *from, ptrdiff_t stride, size_t count, const divisors *steps,
                 int16_t *blocks) {
    for (size_t x = 0; x < count; x += 8, blocks += BLOCK_SLOTS) {
        int16_t square[8][8];
        int16_t turned[8][8];
        for (ptrdiff_t place = 0; place < BLOCK_SLOTS; place++) {
            square[place / 8][place % 8] =
                (int16_t)((from + x)[place / 8 * stride + place % 8] - 128);
        }
        fdct_pass(square, turned, FDCT_FIRST_SHIFT);
        fdct_pass(turned, square, FDCT_SECOND_SHIFT);
        for (size_t place = 0; place < BLOCK_SLOTS; place++) {
            blocks[zigzag_slots[place / 8][place % 8]] =
                quantize(square[place / 8][place % 8], steps, place);
        }
    }
}

void stencil_init_c(kernels *table) {
    table->stencil.widen = widen_c;
    table->stencil.slide = slide_c;
    table->stencil.fold = fold;
    table->stencil.fold_to_levels = fold_to_levels;
    table->stencil.convolve = convolve;
    table->stencil.blend = blend;
    table->stencil.find_edges = find_edges;
    table->stencil.raise_edges = raise_edges;
    table->stencil.rgb_to_ycbcr = rgb_to_ycbcr;
    table->stencil.downsample = downsample;
    table->stencil.fdct = fdct;
}
