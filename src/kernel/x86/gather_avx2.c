#include "kernel/gather.h"
#include "kernel/x86/avx2.h"

/* An unsigned comparison, by a signed one of numbers that are both half their range off. */
ALWAYS_INLINE __m256i in_range(__m256i coordinates, warp_range range) {
    const __m256i past_low =
        _mm256_sub_epi32(coordinates, _mm256_set1_epi32(range.low ^ INT32_MIN));
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int32_t)range.span ^ INT32_MIN), past_low);
}

/* One multiplication of words serves both axes, where the stride fits one. */
static void locate(const warp_layout *given, coordinate_row row, place_row to) {
    const warp_layout layout = *given;
    if (layout.stride > INT16_MAX) {
        locate_avx2(given, row, to);
        return;
    }
    const __m256i steps = _mm256_set1_epi32((int32_t)(layout.pixel_bytes | layout.stride << 16));
    for (size_t index = 0; index < row.count; index += 8) {
        const __m256i given_x = load_whole(row.x + index);
        const __m256i given_y = load_whole(row.y + index);
        const __m256i x = _mm256_sub_epi32(given_x, _mm256_set1_epi32(layout.origin_x));
        const __m256i y = _mm256_sub_epi32(given_y, _mm256_set1_epi32(layout.origin_y));
        const __m256i shown = _mm256_and_si256(in_range(given_x, layout.window.x),
                                               in_range(given_y, layout.window.y));
        const __m256i pixels = _mm256_blend_epi16(_mm256_srli_epi32(x, WARP_BITS), y, 0xaa);
        _mm256_storeu_si256((__m256i *)(to.offsets + index),
                            _mm256_and_si256(_mm256_madd_epi16(pixels, steps), shown));
        if (to.fractions) {
            _mm256_storeu_si256((__m256i *)(to.fractions + index),
                                _mm256_blend_epi16(x, _mm256_slli_epi32(y, WARP_BITS), 0xaa));
        }
    }
}

/* Eight pixels of PIXEL_LANES bytes, closed up. It spoils up to 12 bytes past them. */
ALWAYS_INLINE void store_pixels(uint8_t *to, __m256i pixels, size_t channels) {
    const __m256i closed = _mm256_shuffle_epi8(pixels, load_twice(closing_picks[channels - 1]));
    store_half(to, _mm256_castsi256_si128(closed));
    store_half(to + 4 * channels, _mm256_extracti128_si256(closed, 1));
}

ALWAYS_INLINE __m256i load_word_everywhere(const uint8_t *from) {
    return _mm256_set1_epi32((int32_t)load_le32(from));
}

/* Four bytes at each of two places, in turn. */
ALWAYS_INLINE __m256i load_alternating(const uint8_t *pixels, const uint32_t *offsets) {
    const uint64_t both = load_le64((const uint8_t *)offsets);
    return _mm256_blend_epi32(load_word_everywhere(pixels + (uint32_t)both),
                              load_word_everywhere(pixels + (both >> 32)), 0xaa);
}

/* Four bytes at each of eight places. Blends run on more ports than inserts. */
ALWAYS_INLINE __m256i load_eight(const uint8_t *pixels, const uint32_t *offsets) {
    const __m256i low = _mm256_blend_epi32(load_alternating(pixels, offsets),
                                           load_alternating(pixels, offsets + 2), 0xcc);
    const __m256i high = _mm256_blend_epi32(load_alternating(pixels, offsets + 4),
                                            load_alternating(pixels, offsets + 6), 0xcc);
    return _mm256_blend_epi32(low, high, 0xf0);
}

static void nearest(const warp_source *given, place_row places, uint8_t *to) {
    const warp_source from = *given;
    if (from.pixel_bytes > PIXEL_LANES) {
        nearest_c(given, places, to);
        return;
    }
    for (size_t index = 0; index < places.count; index += 8, to += 8 * from.pixel_bytes) {
        store_pixels(to, load_eight(from.pixels, places.offsets + index), from.pixel_bytes);
    }
}

ALWAYS_INLINE __m256i load_everywhere(const uint8_t *from) {
    return _mm256_set1_epi64x((int64_t)load_le64(from));
}

/* Eight bytes at each of places 0 and 1, and of 4 and 5. */
ALWAYS_INLINE __m256i load_places(const uint8_t *pixels, const uint32_t *offsets) {
    const __m256i low = _mm256_blend_epi32(load_everywhere(pixels + offsets[0]),
                                           load_everywhere(pixels + offsets[1]), 0x0c);
    const __m256i high = _mm256_blend_epi32(load_everywhere(pixels + offsets[4]),
                                            load_everywhere(pixels + offsets[5]), 0xc0);
    return _mm256_blend_epi32(low, high, 0xf0);
}

/* Repeats a word of the first or second pair of each half's four numbers, over a pixel each. */
ALWAYS_INLINE __m256i over_pixels(__m256i numbers, int pair, int word) {
    const int64_t each = 0x0001000100010001;
    const int64_t first = each * (0x0100 + 0x0202 * (4 * pair + word));
    const int64_t second = first + each * 0x0404;
    return _mm256_shuffle_epi8(numbers, _mm256_setr_epi64x(first, second, first, second));
}

/* In each low word, the weights of the left and the right tap. They are negated, since a signed
 * byte holds -128 but not 128. */
ALWAYS_INLINE __m256i weights_across(__m256i fractions) {
    const __m256i right =
        _mm256_avg_epu16(_mm256_srli_epi16(fractions, 15 - BILINEAR_BITS), _mm256_setzero_si256());
    return _mm256_sub_epi8(_mm256_xor_si256(right, _mm256_set1_epi16(0x80)),
                           _mm256_slli_epi16(right, 8));
}

/* Each word of `above` and `below` is a left and a right tap. */
ALWAYS_INLINE __m256i blend(__m256i above, __m256i below, __m256i across, __m256i down,
                            bool rounds) {
    const __m256i upper = _mm256_maddubs_epi16(above, across);
    const __m256i lower = _mm256_maddubs_epi16(below, across);
    const __m256i change = _mm256_mulhrs_epi16(_mm256_sub_epi16(upper, lower), down);
    const __m256i bias = _mm256_set1_epi16((int16_t)(rounds << (BILINEAR_BITS - 1)));
    return _mm256_srli_epi16(_mm256_add_epi16(change, _mm256_sub_epi16(bias, upper)),
                             BILINEAR_BITS);
}

ALWAYS_INLINE void bilinear_grey(warp_source from, place_row places, uint8_t *to) {
    for (size_t index = 0; index < places.count; index += 8) {
        const __m256i fractions = load_whole(places.fractions + index);
        const __m256i above = load_eight(from.pixels, places.offsets + index);
        const __m256i below = load_eight(from.pixels + from.stride, places.offsets + index);
        const __m256i down = _mm256_srli_epi32(fractions, WARP_BITS + 1);
        store_pixels(to + index, blend(above, below, weights_across(fractions), down, from.rounds),
                     1);
    }
}

ALWAYS_INLINE void bilinear_colour(warp_source from, place_row places, uint8_t *to) {
    static const uint8_t lanes_twice[HALF] = {0, 0, 1, 1, 2, 2, 3, 3, 8, 8, 9, 9, 10, 10, 11, 11};
    const size_t channels = from.pixel_bytes;
    const __m256i neighbours =
        _mm256_add_epi16(load_twice(lanes_twice), _mm256_set1_epi16((int16_t)(channels << 8)));
    for (size_t index = 0; index < places.count; index += 8, to += 8 * channels) {
        const __m256i fractions = load_whole(places.fractions + index);
        const __m256i across = weights_across(fractions);
        const __m256i down = _mm256_srli_epi16(fractions, 1);
        __m256i pairs[2];
        for (int pair = 0; pair < 2; pair++) {
            const uint32_t *const offsets = places.offsets + index + 2 * (size_t)pair;
            const __m256i above = load_places(from.pixels, offsets);
            const __m256i below = load_places(from.pixels + from.stride, offsets);
            pairs[pair] = blend(
                _mm256_shuffle_epi8(above, neighbours), _mm256_shuffle_epi8(below, neighbours),
                over_pixels(across, pair, 0), over_pixels(down, pair, 1), from.rounds);
        }
        store_pixels(to, _mm256_packus_epi16(pairs[0], pairs[1]), channels);
    }
}

static void bilinear(const warp_source *from, place_row places, uint8_t *to) {
    if (from->pixel_bytes == 1) {
        bilinear_grey(*from, places, to);
    } else if (from->pixel_bytes <= PIXEL_LANES) {
        bilinear_colour(*from, places, to);
    } else {
        bilinear_avx2(from, places, to);
    }
}

/* Places 0 and 4, as 32-bit lanes. `near` picks the first two taps of each channel as words, and
 * `far` the others. */
ALWAYS_INLINE __m256i cubic_pair(warp_source from, const uint32_t *offsets,
                                 const cubic_group *group, size_t index, __m256i near,
                                 __m256i far) {
    const __m256i weights = load_halves(group->weights[index], group->weights[index + 4]);
    const __m256i near_weights = _mm256_shuffle_epi32(weights, 0x00);
    const __m256i far_weights = _mm256_shuffle_epi32(weights, 0x55);
    const __m256i down = _mm256_srai_epi32(_mm256_unpackhi_epi16(weights, weights), 16);
    const __m256i each_down[4] = {
        _mm256_shuffle_epi32(down, 0x00), _mm256_shuffle_epi32(down, 0x55),
        _mm256_shuffle_epi32(down, 0xaa), _mm256_shuffle_epi32(down, 0xff)};
    __m256i sum = _mm256_set1_epi32(from.rounds << (2 * CUBIC_BITS - 1));
#pragma GCC unroll 4
    for (size_t tap = 0; tap < 4; tap++) {
        const uint8_t *const row = from.pixels + tap * from.stride;
        const __m256i taps = load_halves(row + offsets[index], row + offsets[index + 4]);
        const __m256i mixed =
            _mm256_add_epi32(_mm256_madd_epi16(_mm256_shuffle_epi8(taps, near), near_weights),
                             _mm256_madd_epi16(_mm256_shuffle_epi8(taps, far), far_weights));
        sum = _mm256_add_epi32(sum, _mm256_mullo_epi32(mixed, each_down[tap]));
    }
    return _mm256_srai_epi32(sum, 2 * CUBIC_BITS);
}

static void bicubic(const warp_source *given, place_row places, uint8_t *to) {
    const warp_source from = *given;
    const size_t channels = from.pixel_bytes;
    if (channels > PIXEL_LANES) {
        bicubic_c(given, places, to);
        return;
    }
    const __m256i lanes_twice = _mm256_broadcastsi128_si256(_mm_setr_epi16(0, 0, 1, 1, 2, 2, 3, 3));
    const __m256i near =
        _mm256_add_epi16(_mm256_or_si256(lanes_twice, _mm256_set1_epi16(INT16_MIN)),
                         _mm256_set1_epi32((int32_t)channels << 16));
    const __m256i far = _mm256_add_epi16(near, _mm256_set1_epi16((int16_t)(2 * channels)));
    for (size_t start = 0; start < places.count; start += WARP_GROUP) {
        cubic_group group;
        weigh_group(places.fractions + start, from.sharpness, &group);
        for (size_t index = 0; index < WARP_GROUP; index += 8, to += 8 * channels) {
            __m256i pairs[4];
            for (size_t pair = 0; pair < 4; pair++) {
                pairs[pair] =
                    cubic_pair(from, places.offsets + start, &group, index + pair, near, far);
            }
            store_pixels(to,
                         _mm256_packus_epi16(_mm256_packs_epi32(pairs[0], pairs[1]),
                                             _mm256_packs_epi32(pairs[2], pairs[3])),
                         channels);
        }
    }
}

void gather_init_avx2(kernels *table) {
    table->warp.locate = locate;
    table->warp.nearest = nearest;
    table->warp.transpose = transpose_avx2;
    table->warp.bilinear = bilinear;
    table->warp.bicubic = bicubic;
}
