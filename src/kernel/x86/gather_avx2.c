#include "kernel/gather.h"
#include "kernel/x86/avx2.h"

/* Eight pixels of PIXEL_LANES bytes, closed up. It spoils up to 12 bytes past them. */
ALWAYS_INLINE void store_pixels(uint8_t *to, __m256i pixels, size_t channels) {
    const __m256i closed = _mm256_shuffle_epi8(pixels, load_twice(closing_picks[channels - 1]));
    store_half(to, _mm256_castsi256_si128(closed));
    store_half(to + 4 * channels, _mm256_extracti128_si256(closed, 1));
}

ALWAYS_INLINE __m256i load_everywhere(const uint8_t *from) {
    return _mm256_set1_epi64x((int64_t)load_le64(from));
}

/* Eight bytes at each of places 0 and 1, and of 4 and 5. Blends run on more ports than inserts. */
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

/* The weights across are negated, since a signed byte holds -128 but not 128. */
ALWAYS_INLINE __m256i blend_pair(warp_source from, const uint32_t *offsets, __m256i neighbours,
                                 __m256i all_across, __m256i all_down, int pair) {
    const __m256i across = over_pixels(all_across, pair, 0);
    const __m256i above = load_places(from.pixels, offsets + 2 * (size_t)pair);
    const __m256i below = load_places(from.pixels + from.stride, offsets + 2 * (size_t)pair);
    const __m256i upper = _mm256_maddubs_epi16(_mm256_shuffle_epi8(above, neighbours), across);
    const __m256i lower = _mm256_maddubs_epi16(_mm256_shuffle_epi8(below, neighbours), across);
    const __m256i change =
        _mm256_mulhrs_epi16(_mm256_sub_epi16(upper, lower), over_pixels(all_down, pair, 1));
    const __m256i bias = _mm256_set1_epi16((int16_t)(from.rounds << (BILINEAR_BITS - 1)));
    return _mm256_srli_epi16(_mm256_add_epi16(change, _mm256_sub_epi16(bias, upper)),
                             BILINEAR_BITS);
}

static void bilinear(const warp_source *given, place_row places, uint8_t *to) {
    const warp_source from = *given;
    const size_t channels = from.pixel_bytes;
    if (channels == 1 || channels > PIXEL_LANES) {
        bilinear_avx2(given, places, to);
        return;
    }
    const __m256i neighbours =
        _mm256_add_epi16(_mm256_broadcastsi128_si256(
                             _mm_setr_epi8(0, 0, 1, 1, 2, 2, 3, 3, 8, 8, 9, 9, 10, 10, 11, 11)),
                         _mm256_set1_epi16((int16_t)(channels << 8)));
    for (size_t index = 0; index < places.count; index += 8, to += 8 * channels) {
        const __m256i fractions = load_whole(places.fractions + index);
        const __m256i right = _mm256_avg_epu16(_mm256_srli_epi16(fractions, 15 - BILINEAR_BITS),
                                               _mm256_setzero_si256());
        /* right - 128 in the low byte, and -right in the high. */
        const __m256i across = _mm256_sub_epi8(_mm256_xor_si256(right, _mm256_set1_epi16(0x80)),
                                               _mm256_slli_epi16(right, 8));
        const __m256i down = _mm256_srli_epi16(fractions, 1);
        const uint32_t *const offsets = places.offsets + index;
        store_pixels(to,
                     _mm256_packus_epi16(blend_pair(from, offsets, neighbours, across, down, 0),
                                         blend_pair(from, offsets, neighbours, across, down, 1)),
                     channels);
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
    table->warp.bilinear = bilinear;
    table->warp.bicubic = bicubic;
}
