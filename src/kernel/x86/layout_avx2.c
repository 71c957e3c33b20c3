/* Moving pixels about with pshufb, and looking levels up without a gather: microcode makes that
 * several times slower than single loads on many Intel servers. */
#include "kernel/look_up.h"
#include "kernel/x86/avx2.h"

static void mirror(const stoker_image *from, const stoker_image *to) {
    const int channels = from->shape.channels;
    const ptrdiff_t last = (ptrdiff_t)shape_row_bytes(from->shape) - HALF;
    if (channels > HALF || last < 0) {
        mirror_c(from, to);
        return;
    }
    /* A step reverses the whole pixels at the end of its load, a row's last those at the start. */
    const int chunk = HALF / channels * channels;
    uint8_t order[HALF] = {0};
    uint8_t last_order[HALF];
    memset(last_order, PICK_ZERO, sizeof last_order);
    for (int byte = 0; byte < chunk; byte++) {
        const int mirrored = chunk - channels - byte + 2 * (byte % channels);
        order[byte] = (uint8_t)(HALF - chunk + mirrored);
        last_order[HALF - chunk + byte] = (uint8_t)mirrored;
    }
    const __m128i picks = load_half(order);
    const __m128i last_picks = load_half(last_order);
    for (int32_t row = 0; row < from->shape.height; row++) {
        const uint8_t *const source = image_row(from, row);
        uint8_t *const target = image_row(to, row);
#pragma GCC unroll 4
        for (ptrdiff_t done = 0; done <= last; done += chunk) {
            store_half(target + done, _mm_shuffle_epi8(load_half(source + last - done), picks));
        }
        const __m128i ending = _mm_shuffle_epi8(load_half(source), last_picks);
        store_half(target + last, _mm_blendv_epi8(ending, load_half(target + last), last_picks));
    }
}

/* Moves what one of the `channels` parts of 16 pixels holds of a channel into place. */
ALWAYS_INLINE __m256i channel_picks(int channels, int channel, int part) {
    uint8_t picks[HALF];
    for (int pixel = 0; pixel < HALF; pixel++) {
        const int byte = pixel * channels + channel;
        picks[pixel] = (uint8_t)(byte / HALF == part ? byte % HALF : PICK_ZERO);
    }
    return load_twice(picks);
}

ALWAYS_INLINE void split_vector(const uint8_t *from, uint8_t *to, ptrdiff_t plane_bytes,
                                __m256i picks[4][4], ptrdiff_t channels) {
    __m256i parts[4];
    for (ptrdiff_t part = 0; part < channels; part++) {
        parts[part] = load_halves(from + part * HALF, from + (channels + part) * HALF);
    }
    for (ptrdiff_t channel = 0; channel < channels; channel++) {
        __m256i levels = _mm256_setzero_si256();
        for (ptrdiff_t part = 0; part < channels; part++) {
            levels =
                _mm256_or_si256(levels, _mm256_shuffle_epi8(parts[part], picks[channel][part]));
        }
        _mm256_storeu_si256((__m256i *)(to + channel * plane_bytes), levels);
    }
}

ALWAYS_INLINE void split_channels(stoker_image from, uint8_t *planes, int channels) {
    __m256i picks[4][4];
    for (int index = 0; index < channels * channels; index++) {
        picks[index / channels][index % channels] =
            channel_picks(channels, index / channels, index % channels);
    }
    const ptrdiff_t width = from.shape.width;
    for (int32_t row = 0; row < from.shape.height; row++) {
        for (ptrdiff_t next = 0; next < width; next += VECTOR) {
            const ptrdiff_t x = MIN(next, width - VECTOR);
            split_vector(image_row(&from, row) + x * channels, planes + row * width + x,
                         width * from.shape.height, picks, channels);
        }
    }
}

static void split_planes(const stoker_image *from, uint8_t *planes) {
    const stoker_image joined = image_joined(from);
    const bool wide_enough = joined.shape.width >= VECTOR;
    if (wide_enough && joined.shape.channels == 2) {
        split_channels(joined, planes, 2);
    } else if (wide_enough && joined.shape.channels == 3) {
        split_channels(joined, planes, 3);
    } else if (wide_enough && joined.shape.channels == 4) {
        split_channels(joined, planes, 4);
    } else {
        split_planes_c(from, planes);
    }
}

/* A broadcast from memory is only a load, and a blend, unlike an insert, runs on any port. */
ALWAYS_INLINE __m256i two_items(lookup_run run, int first, int step) {
    return _mm256_blend_epi32(_mm256_set1_epi32((int32_t)*run_item(run, first)),
                              _mm256_set1_epi32((int32_t)*run_item(run, first + step)), 0xaa);
}

ALWAYS_INLINE __m256i four_items(lookup_run run, int first, int step) {
    return _mm256_blend_epi32(two_items(run, first, step), two_items(run, first + 2 * step, step),
                              0xcc);
}

ALWAYS_INLINE __m256i eight_items(lookup_run run, int first, int step) {
    return _mm256_blend_epi32(four_items(run, first, step), four_items(run, first + 4 * step, step),
                              0xf0);
}

ALWAYS_INLINE void look_up_block(lookup_run run, int first, uint8_t *to, bool streaming) {
    __m256i items = eight_items(run, first, 4 / run.size);
    if (run.size == 2) {
        const __m256i odd = _mm256_slli_epi32(eight_items(run, first + 1, 2), 16);
        items = _mm256_blend_epi16(items, odd, 0xaa);
    }
    if (streaming) {
        _mm256_stream_si256((__m256i *)to, items);
    } else {
        _mm256_storeu_si256((__m256i *)to, items);
    }
}

static void look_up(const lookup_table *table, const stoker_image *from, write_target to) {
    look_up_in_blocks(table, from, to);
    if (to.streaming) {
        _mm_sfence();
    }
}

void layout_init_avx2(kernels *table) {
    table->mirror = mirror;
    table->split_planes = split_planes;
    table->look_up = look_up;
}
