/* Moving pixels about, and looking levels up, with VBMI's byte permutes. */
#include "kernel/x86/avx512.h"

static void mirror(const stoker_image *from, const stoker_image *to) {
    const int channels = from->shape.channels;
    if (channels > VECTOR) {
        mirror_c(from, to);
        return;
    }
    const int chunk = VECTOR / channels * channels;
    uint8_t order[VECTOR] = {0};
    for (int pixel = 0; pixel < chunk; pixel += channels) {
        for (int channel = 0; channel < channels; channel++) {
            order[pixel + channel] = (uint8_t)(chunk - channels - pixel + channel);
        }
    }
    const __m512i reverse = _mm512_loadu_si512(order);
    const ptrdiff_t row_bytes = (ptrdiff_t)shape_row_bytes(from->shape);
    for (int32_t row = 0; row < from->shape.height; row++) {
        const uint8_t *const source = image_row(from, row);
        uint8_t *const target = image_row(to, row);
        for (ptrdiff_t done = 0; done < row_bytes; done += chunk) {
            const ptrdiff_t count = MIN(row_bytes - done, chunk);
            const __mmask64 mask = first_bytes(count);
            const __m512i levels = _mm512_maskz_loadu_epi8(mask, source + row_bytes - done - count);
            const __m512i picks = _mm512_sub_epi8(reverse, _mm512_set1_epi8((char)(chunk - count)));
            _mm512_mask_storeu_epi8(target + done, mask, _mm512_permutexvar_epi8(picks, levels));
        }
    }
}

/* Where the channel's byte of each of the pixels lies, in pixels of up to four channels. */
ALWAYS_INLINE __m512i channel_picks(__m512i pixels, int channels, int channel) {
    const __m512i scaled = _mm512_mullo_epi16(pixels, _mm512_set1_epi16((short)channels));
    return _mm512_add_epi8(scaled, _mm512_set1_epi8((char)channel));
}

/* Picks among the next `vectors` vectors, of which only `left` bytes may be read. */
ALWAYS_INLINE __m512i pick_bytes(const uint8_t *from, ptrdiff_t left, __m512i picks, int vectors) {
    __m512i parts[4];
    for (ptrdiff_t part = 0; part < 4; part++) {
        parts[part] = part < vectors ? _mm512_maskz_loadu_epi8(first_bytes(left - part * VECTOR),
                                                               from + part * VECTOR)
                                     : _mm512_setzero_si512();
    }
    const __m512i near = _mm512_permutex2var_epi8(parts[0], picks, parts[1]);
    if (vectors <= 2) {
        return near;
    }
    const __m512i far = _mm512_permutex2var_epi8(parts[2], picks, parts[3]);
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(picks), near, far);
}

ALWAYS_INLINE void split_channels(const stoker_image *shared, uint8_t *planes, int channels) {
    const stoker_image from = image_joined(shared);
    const ptrdiff_t width = from.shape.width;
    for (int32_t row = 0; row < from.shape.height; row++) {
        for (ptrdiff_t x = 0; x < width; x += VECTOR) {
            for (int channel = 0; channel < channels; channel++) {
                const __m512i picks = channel_picks(byte_numbers(), channels, channel);
                const __m512i levels = pick_bytes(image_row(&from, row) + x * channels,
                                                  (width - x) * channels, picks, channels);
                const ptrdiff_t line = (ptrdiff_t)channel * from.shape.height + row;
                _mm512_mask_storeu_epi8(planes + line * width + x, first_bytes(width - x), levels);
            }
        }
    }
}

static void split_planes(const stoker_image *from, uint8_t *planes) {
    if (from->shape.channels == 3) {
        split_channels(from, planes, 3);
    } else if (from->shape.channels <= 4) {
        split_channels(from, planes, from->shape.channels);
    } else {
        split_planes_c(from, planes);
    }
}

/* ---- Looking up: one 256-byte table for each byte of the result ---- */

ALWAYS_INLINE __m512i look_up_byte(const uint8_t table[256], __m512i levels) {
    const __m512i dark =
        _mm512_permutex2var_epi8(_mm512_load_si512(table), levels, _mm512_load_si512(table + 64));
    const __m512i light = _mm512_permutex2var_epi8(_mm512_load_si512(table + 128), levels,
                                                   _mm512_load_si512(table + 192));
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(levels), dark, light);
}

/* Unpacking works within 128-bit lanes. Levels taken in this order come out of it in sequence. */
ALWAYS_INLINE __m512i unpack_order(int size) {
    if (size == 2) {
        return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7), byte_numbers());
    }
    const __m512i across = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return _mm512_permutexvar_epi32(across, byte_numbers());
}

/* Joins the bytes into items, and stores the first `count` of those. */
ALWAYS_INLINE void store_items(const __m512i bytes[4], int size, ptrdiff_t count, uint8_t *to,
                               bool streaming) {
    const __m512i low01 = _mm512_unpacklo_epi8(bytes[0], bytes[1]);
    const __m512i high01 = _mm512_unpackhi_epi8(bytes[0], bytes[1]);
    __m512i items[4] = {low01, high01};
    if (size == 4) {
        const __m512i low23 = _mm512_unpacklo_epi8(bytes[2], bytes[3]);
        const __m512i high23 = _mm512_unpackhi_epi8(bytes[2], bytes[3]);
        items[0] = _mm512_unpacklo_epi16(low01, low23);
        items[1] = _mm512_unpackhi_epi16(low01, low23);
        items[2] = _mm512_unpacklo_epi16(high01, high23);
        items[3] = _mm512_unpackhi_epi16(high01, high23);
    }
    for (ptrdiff_t part = 0; part < size; part++) {
        const ptrdiff_t left = count * size - part * VECTOR;
        if (streaming && left >= VECTOR && (uintptr_t)to % VECTOR == 0) {
            _mm512_stream_si512((__m512i *)(to + part * VECTOR), items[part]);
        } else {
            _mm512_mask_storeu_epi8(to + part * VECTOR, first_bytes(left), items[part]);
        }
    }
}

ALWAYS_INLINE void store_channel(const uint8_t tables[4][256], __m512i levels, int size,
                                 ptrdiff_t count, uint8_t *to, bool streaming) {
    __m512i bytes[4];
    for (int byte = 0; byte < size; byte++) {
        bytes[byte] = look_up_byte(tables[byte], levels);
    }
    store_items(bytes, size, count, to, streaming);
}

ALWAYS_INLINE void look_up_planar(const lookup_table *table, const stoker_image *from,
                                  write_target to, int channels, int size) {
    const ptrdiff_t width = from->shape.width;
    uint8_t *line = to.start;
    for (int channel = 0; channel < channels; channel++) {
        const __m512i picks = channel_picks(unpack_order(size), channels, channel);
        for (int32_t row = 0; row < from->shape.height; row++, line += width * size) {
            const uint8_t *const pixels = image_row(from, row);
            /* Only aligned stores can stream, so a short step leads up to the first. */
            const ptrdiff_t lead = MIN((ptrdiff_t)(-(uintptr_t)line % VECTOR) / size, width);
            if (lead > 0) {
                const __m512i levels = pick_bytes(pixels, lead * channels, picks, channels);
                store_channel(table->bytes[channel], levels, size, lead, line, false);
            }
            for (ptrdiff_t x = lead; x < width; x += VECTOR) {
                const __m512i levels =
                    pick_bytes(pixels + x * channels, (width - x) * channels, picks, channels);
                store_channel(table->bytes[channel], levels, size, width - x, line + x * size,
                              to.streaming);
            }
        }
    }
}

ALWAYS_INLINE void look_up_interleaved(const lookup_table *table, const stoker_image *from,
                                       write_target to, int channels, int size) {
    const __m512i order = unpack_order(size);
    uint8_t places[VECTOR];
    _mm512_storeu_si512(places, order);
    __mmask64 with_remainder[LOOKUP_CHANNELS] = {0};
    for (int lane = 0; lane < VECTOR; lane++) {
        with_remainder[places[lane] % channels] |= (uint64_t)1 << lane;
    }
    const ptrdiff_t count = (ptrdiff_t)from->shape.width * channels;
    for (int32_t row = 0; row < from->shape.height; row++) {
        for (ptrdiff_t start = 0; start < count; start += VECTOR) {
            const __m512i levels =
                pick_bytes(image_row(from, row) + start, count - start, order, 1);
            __m512i bytes[4];
            for (int byte = 0; byte < size; byte++) {
                bytes[byte] = look_up_byte(table->bytes[0][byte], levels);
            }
            for (int channel = 1; channel < channels; channel++) {
                const __mmask64 owned =
                    with_remainder[(channel + channels - start % channels) % channels];
                for (int byte = 0; byte < size; byte++) {
                    const __m512i own = look_up_byte(table->bytes[channel][byte], levels);
                    bytes[byte] = _mm512_mask_blend_epi8(owned, bytes[byte], own);
                }
            }
            store_items(bytes, size, count - start, to.start + (row * count + start) * size,
                        to.streaming);
        }
    }
}

ALWAYS_INLINE void look_up_sized(const lookup_table *table, const stoker_image *from,
                                 write_target to, int size) {
    const int channels = from->shape.channels;
    if (channels == 3 && to.planar) {
        look_up_planar(table, from, to, 3, size);
    } else if (channels == 3) {
        look_up_interleaved(table, from, to, 3, size);
    } else if (channels == 1 || to.planar) {
        look_up_planar(table, from, to, channels, size);
    } else {
        look_up_interleaved(table, from, to, channels, size);
    }
}

static void look_up(const lookup_table *table, const stoker_image *from, write_target to) {
    const stoker_image joined = image_joined(from);
    if (table->item_size == 2) {
        look_up_sized(table, &joined, to, 2);
    } else {
        look_up_sized(table, &joined, to, 4);
    }
    if (to.streaming) {
        _mm_sfence();
    }
}

void layout_init_avx512(kernels *table) {
    table->mirror = mirror;
    table->split_planes = split_planes;
    table->look_up = look_up;
}
