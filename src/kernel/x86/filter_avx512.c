/* Separable filters on VNNI, which sums four byte products a lane.
 *
 * A 23-bit weight is three signed bytes, its digits, so three such sums give the exact product. */
#include "kernel/x86/avx512.h"

enum { DIGITS = 3, LANES = 16, ROWS_AT_ONCE = 4, ROW_BLOCK = 32 };

/* One digit of one group of four taps, for every output; a whole vector may be read from any. */
static uint32_t *digit_plane(const filter_axis *axis, int32_t group, int digit) {
    const size_t plane = (size_t)group * DIGITS + (size_t)digit;
    return (uint32_t *)axis->prepared + plane * ((size_t)axis->count + LANES);
}

static void filter_prepare(const filter_axis *axis) {
    /* Adding 128 to a digit makes it unsigned, so that it is simply a byte of the sum. */
    const __m128i bias = _mm_set1_epi32(0x8080);
    const __m128i by_digit = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    for (int32_t group = 0; group < axis->taps / FILTER_TAP_GROUP; group++) {
        uint32_t *const low = digit_plane(axis, group, 0);
        uint32_t *const middle = digit_plane(axis, group, 1);
        uint32_t *const high = digit_plane(axis, group, 2);
        const int32_t *weights = axis->weights + (size_t)group * FILTER_TAP_GROUP;
        for (int32_t output = 0; output < axis->count; output++, weights += axis->taps) {
            const __m128i biased = _mm_add_epi32(_mm_loadu_si128((const __m128i *)weights), bias);
            const __m128i digits = _mm_shuffle_epi8(_mm_xor_si128(biased, bias), by_digit);
            low[output] = (uint32_t)_mm_cvtsi128_si32(digits);
            middle[output] = (uint32_t)_mm_extract_epi32(digits, 1);
            high[output] = (uint32_t)_mm_extract_epi32(digits, 2);
        }
    }
}

/* Sums for four vectors of outputs. */
typedef struct digit_sums {
    __m512i digit[DIGITS][4];
} digit_sums;

ALWAYS_INLINE digit_sums sums_start(void) {
    digit_sums sums;
    for (int part = 0; part < 4; part++) {
        sums.digit[0][part] = _mm512_set1_epi32(FILTER_HALF);
        sums.digit[1][part] = _mm512_setzero_si512();
        sums.digit[2][part] = _mm512_setzero_si512();
    }
    return sums;
}

ALWAYS_INLINE void sums_add(digit_sums *sums, const __m512i levels[4],
                            const __m512i digits[DIGITS]) {
    for (int digit = 0; digit < DIGITS; digit++) {
        for (int part = 0; part < 4; part++) {
            sums->digit[digit][part] =
                _mm512_dpbusd_epi32(sums->digit[digit][part], levels[part], digits[digit]);
        }
    }
}

/* Each 128-bit lane of the result holds four levels of each part in turn. */
ALWAYS_INLINE __m512i sums_finish(const digit_sums *sums) {
    __m512i levels[4];
    for (int part = 0; part < 4; part++) {
        const __m512i upper = _mm512_add_epi32(_mm512_slli_epi32(sums->digit[2][part], 16),
                                               _mm512_slli_epi32(sums->digit[1][part], 8));
        levels[part] =
            _mm512_srai_epi32(_mm512_add_epi32(upper, sums->digit[0][part]), FILTER_BITS);
    }
    return _mm512_packus_epi16(_mm512_packs_epi32(levels[0], levels[1]),
                               _mm512_packs_epi32(levels[2], levels[3]));
}

/* ---- Horizontal: a vector holds a few pixels, one lane a channel ---- */

typedef struct lane_layout {
    int32_t pixels;  /* as many as have their inputs within two vectors */
    bool wide;       /* one vector is not enough */
    __m512i pixel;   /* of each lane */
    __m512i offsets; /* of each lane's four taps from its pixel's first input */
} lane_layout;

static int64_t widest_window(const filter_axis *axis, int32_t pixels, int32_t channels) {
    int32_t widest = 0;
    for (int32_t x = 0; x < axis->count; x += pixels) {
        const int32_t span = axis->first[MIN(x + pixels, axis->count) - 1] - axis->first[x];
        widest = MAX(widest, span);
    }
    return ((int64_t)widest + FILTER_TAP_GROUP) * channels;
}

ALWAYS_INLINE lane_layout lay_out_lanes(const filter_axis *axis, int32_t channels) {
    lane_layout layout = {.pixels = LANES / channels};
    int64_t window = widest_window(axis, layout.pixels, channels);
    while (window > (int64_t)2 * VECTOR) {
        window = widest_window(axis, --layout.pixels, channels);
    }
    layout.wide = window > VECTOR;
    int32_t pixel[LANES];
    int32_t offsets[LANES];
    for (int32_t lane = 0, channel = 0, current = 0; lane < LANES; lane++) {
        pixel[lane] = current;
        offsets[lane] = channel * 0x01010101 + channels * 0x03020100;
        if (++channel == channels) {
            channel = 0;
            current++;
        }
    }
    layout.pixel = _mm512_loadu_si512(pixel);
    layout.offsets = _mm512_loadu_si512(offsets);
    return layout;
}

ALWAYS_INLINE void store_four_rows(__m512i levels, uint8_t *to, ptrdiff_t stride, __mmask16 mask) {
    const __m512i by_row = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    const __m512i sorted = _mm512_permutexvar_epi32(by_row, levels);
    _mm_mask_storeu_epi8(to, mask, _mm512_castsi512_si128(sorted));
    _mm_mask_storeu_epi8(to + stride, mask, _mm512_extracti32x4_epi32(sorted, 1));
    _mm_mask_storeu_epi8(to + 2 * stride, mask, _mm512_extracti32x4_epi32(sorted, 2));
    _mm_mask_storeu_epi8(to + 3 * stride, mask, _mm512_extracti32x4_epi32(sorted, 3));
}

/* One group of taps of the pixels that share a vector. */
typedef struct tap_group {
    __m512i digits[DIGITS];
    ptrdiff_t start; /* in a row */
    __mmask64 near;  /* which bytes of the two vectors from there are in the row */
    __mmask64 far;
} tap_group;

ALWAYS_INLINE tap_group load_group(const filter_axis *axis, const lane_layout *layout, int32_t x,
                                   stoker_shape from, int32_t group) {
    tap_group taps;
    taps.start = (ptrdiff_t)(axis->first[x] + group * FILTER_TAP_GROUP) * from.channels;
    const ptrdiff_t left = (ptrdiff_t)from.width * from.channels - taps.start;
    taps.near = first_bytes(left);
    taps.far = first_bytes(left - VECTOR);
    for (int digit = 0; digit < DIGITS; digit++) {
        const __m512i plane = _mm512_loadu_si512(digit_plane(axis, group, digit) + x);
        taps.digits[digit] = _mm512_permutexvar_epi32(layout->pixel, plane);
    }
    return taps;
}

ALWAYS_INLINE void add_group(digit_sums *sums, const tap_group *taps, __m512i gather,
                             const uint8_t *row, ptrdiff_t stride, bool wide) {
    __m512i levels[ROWS_AT_ONCE];
    for (int part = 0; part < ROWS_AT_ONCE; part++) {
        const uint8_t *const window = row + part * stride + taps->start;
        const __m512i near = _mm512_maskz_loadu_epi8(taps->near, window);
        if (wide) {
            const __m512i far = _mm512_maskz_loadu_epi8(taps->far, window + VECTOR);
            levels[part] = _mm512_permutex2var_epi8(near, gather, far);
        } else {
            levels[part] = _mm512_permutexvar_epi8(gather, near);
        }
    }
    sums_add(sums, levels, taps->digits);
}

/* Makes the pixels from x on that share a vector, in every row. There are ROWS_AT_ONCE or more. */
ALWAYS_INLINE void filter_pixels(const filter_axis *axis, const lane_layout *layout, int32_t x,
                                 const stoker_image *from, const stoker_image *to, int32_t groups,
                                 bool wide) {
    const ptrdiff_t channels = from->shape.channels;
    const int32_t pixels = MIN(layout->pixels, axis->count - x);
    const __m512i firsts =
        _mm512_maskz_loadu_epi32((__mmask16)first_bytes(pixels), axis->first + x);
    const __m512i starts = _mm512_sub_epi32(_mm512_permutexvar_epi32(layout->pixel, firsts),
                                            _mm512_set1_epi32(axis->first[x]));
    const __m512i gather = _mm512_add_epi8(
        _mm512_mullo_epi32(starts, _mm512_set1_epi32((int32_t)channels * 0x01010101)),
        layout->offsets);
    const __mmask16 kept = (__mmask16)first_bytes(pixels * channels);
    const tap_group leading = load_group(axis, layout, x, from->shape, 0);

    for (int32_t next = 0; next < from->shape.height; next += ROWS_AT_ONCE) {
        const int32_t top = MIN(next, from->shape.height - ROWS_AT_ONCE);
        digit_sums sums = sums_start();
        add_group(&sums, &leading, gather, image_row(from, top), from->stride, wide);
        for (int32_t group = 1; group < groups; group++) {
            const tap_group taps = load_group(axis, layout, x, from->shape, group);
            add_group(&sums, &taps, gather, image_row(from, top), from->stride, wide);
        }
        store_four_rows(sums_finish(&sums), image_row(to, top) + x * channels, to->stride, kept);
    }
}

/* Views up to `count` rows from `top` on, and earlier ones if that makes too few. Without enough of
 * those, it repeats the one row. */
static stoker_image row_block(const stoker_image *image, int32_t top, int32_t count) {
    if (image->shape.height < ROWS_AT_ONCE) {
        return (stoker_image){image_row(image, top), 0,
                              shape_resized(image->shape, image->shape.width, ROWS_AT_ONCE)};
    }
    const int32_t start = MIN(top, image->shape.height - ROWS_AT_ONCE);
    return image_rows(image, start, MIN(count, image->shape.height - start));
}

static void filter_horizontal(const filter_axis *shared_axis, const stoker_image *from,
                              const stoker_image *to) {
    if (from->shape.channels > LANES) {
        filter_horizontal_c(shared_axis, from, to);
        return;
    }
    /* Stores of bytes may alias anything whose address is known; a copy's is not. */
    const filter_axis axis = *shared_axis;
    const lane_layout layout = lay_out_lanes(&axis, from->shape.channels);
    const int32_t groups = axis.taps / FILTER_TAP_GROUP;
    const int32_t count = from->shape.height < ROWS_AT_ONCE ? 1 : ROW_BLOCK;
    for (int32_t top = 0; top < from->shape.height; top += count) {
        const stoker_image sources = row_block(from, top, count);
        const stoker_image targets = row_block(to, top, count);
        for (int32_t x = 0; x < axis.count; x += layout.pixels) {
            if (layout.wide) {
                filter_pixels(&axis, &layout, x, &sources, &targets, groups, true);
            } else if (groups == 1) {
                filter_pixels(&axis, &layout, x, &sources, &targets, 1, false);
            } else {
                filter_pixels(&axis, &layout, x, &sources, &targets, groups, false);
            }
        }
    }
}

/* ---- Vertical: four rows are interleaved, so that a lane holds four taps ---- */

ALWAYS_INLINE void filter_row(const filter_axis *axis, int32_t row, const stoker_image *from,
                              uint8_t *to, int32_t groups) {
    const ptrdiff_t row_bytes = (ptrdiff_t)shape_row_bytes(from->shape);
    const int32_t first = axis->first[row];
    const int32_t last = first + axis->length[row] - 1;
    for (ptrdiff_t start = 0; start < row_bytes; start += VECTOR) {
        const __mmask64 mask = first_bytes(row_bytes - start);
        digit_sums sums = sums_start();
        for (int32_t group = 0; group < groups; group++) {
            __m512i taps[FILTER_TAP_GROUP];
            for (int tap = 0; tap < FILTER_TAP_GROUP; tap++) {
                const int32_t source = MIN(first + group * FILTER_TAP_GROUP + tap, last);
                taps[tap] = _mm512_maskz_loadu_epi8(mask, image_row(from, source) + start);
            }
            const __m512i low01 = _mm512_unpacklo_epi8(taps[0], taps[1]);
            const __m512i high01 = _mm512_unpackhi_epi8(taps[0], taps[1]);
            const __m512i low23 = _mm512_unpacklo_epi8(taps[2], taps[3]);
            const __m512i high23 = _mm512_unpackhi_epi8(taps[2], taps[3]);
            const __m512i levels[4] = {
                _mm512_unpacklo_epi16(low01, low23), _mm512_unpackhi_epi16(low01, low23),
                _mm512_unpacklo_epi16(high01, high23), _mm512_unpackhi_epi16(high01, high23)};
            __m512i digits[DIGITS];
            for (int digit = 0; digit < DIGITS; digit++) {
                digits[digit] = _mm512_set1_epi32((int32_t)digit_plane(axis, group, digit)[row]);
            }
            sums_add(&sums, levels, digits);
        }
        _mm512_mask_storeu_epi8(to + start, mask, sums_finish(&sums));
    }
}

static void filter_vertical(const filter_axis *shared_axis, const stoker_image *shared_from,
                            const stoker_image *to) {
    const filter_axis axis = *shared_axis;
    const stoker_image from = *shared_from;
    for (int32_t row = 0; row < axis.count; row++) {
        const int32_t groups = DIVIDE_UP(axis.length[row], FILTER_TAP_GROUP);
        if (groups == 1) {
            filter_row(&axis, row, &from, image_row(to, row), 1);
        } else {
            filter_row(&axis, row, &from, image_row(to, row), groups);
        }
    }
}

void filter_init_avx512(kernels *table) {
    table->filter_prepare = filter_prepare;
    table->filter_horizontal = filter_horizontal;
    table->filter_vertical = filter_vertical;
}
