/* Separable filters on pmaddwd, which sums two 16-bit products a lane.
 *
 * A weight is its upper 16 bits and its lowest 8, so two such sums give the exact product. */
#include "kernel/x86/avx2.h"

enum { BLOCK = 4, ROWS_AT_ONCE = 4, ROW_PAIRS = ROWS_AT_ONCE / 2, LOW_BITS = 8, EVERY_LANE = -1 };

/* Two neighbouring taps, for each of a block of outputs. */
typedef struct tap_pair {
    int32_t high[BLOCK];
    int32_t low[BLOCK];
} tap_pair;

typedef struct prepared_weights {
    int32_t pairs; /* as many as cover the longest window */
    _Alignas(CACHE_LINE) tap_pair blocks[];
} prepared_weights;

static tap_pair *block_weights(const filter_axis *axis, int32_t output) {
    prepared_weights *const prepared = axis->prepared;
    return prepared->blocks + (size_t)(output / BLOCK) * (size_t)(axis->taps / 2);
}

static void prepare_group(const filter_axis *axis, int32_t output, int32_t tap) {
    const __m128i split = _mm_setr_epi8(1, 2, 5, 6, 0, -1, 4, -1, 9, 10, 13, 14, 8, -1, 12, -1);
    __m128i parts[BLOCK];
    for (int32_t index = 0; index < BLOCK; index++) {
        const size_t own = (size_t)MIN(output + index, axis->count - 1);
        parts[index] =
            _mm_shuffle_epi8(load_half(axis->weights + own * (size_t)axis->taps + tap), split);
    }
    const __m128i near01 = _mm_unpacklo_epi32(parts[0], parts[1]);
    const __m128i near23 = _mm_unpacklo_epi32(parts[2], parts[3]);
    const __m128i far01 = _mm_unpackhi_epi32(parts[0], parts[1]);
    const __m128i far23 = _mm_unpackhi_epi32(parts[2], parts[3]);
    tap_pair *const pairs = block_weights(axis, output) + tap / 2;
    store_half(pairs[0].high, _mm_unpacklo_epi64(near01, near23));
    store_half(pairs[0].low, _mm_unpackhi_epi64(near01, near23));
    store_half(pairs[1].high, _mm_unpacklo_epi64(far01, far23));
    store_half(pairs[1].low, _mm_unpackhi_epi64(far01, far23));
}

static void filter_prepare(const filter_axis *axis) {
    int32_t longest = 1;
    for (int32_t output = 0; output < axis->count; output++) {
        longest = MAX(longest, axis->length[output]);
    }
    ((prepared_weights *)axis->prepared)->pairs = DIVIDE_UP(longest, 2);
    for (int32_t output = 0; output < axis->count; output += BLOCK) {
        for (int32_t tap = 0; tap < axis->taps; tap += FILTER_TAP_GROUP) {
            prepare_group(axis, output, tap);
        }
    }
}

typedef struct split_sum {
    __m256i high;
    __m256i low;
} split_sum;

ALWAYS_INLINE split_sum sum_start(void) {
    return (split_sum){_mm256_setzero_si256(), _mm256_set1_epi32(FILTER_HALF)};
}

ALWAYS_INLINE void sum_add(split_sum *sum, __m256i levels, __m256i high, __m256i low) {
    sum->high = _mm256_add_epi32(sum->high, _mm256_madd_epi16(levels, high));
    sum->low = _mm256_add_epi32(sum->low, _mm256_madd_epi16(levels, low));
}

ALWAYS_INLINE __m256i sum_finish(split_sum sum) {
    const __m256i whole = _mm256_add_epi32(_mm256_slli_epi32(sum.high, LOW_BITS), sum.low);
    return _mm256_srai_epi32(whole, FILTER_BITS);
}

ALWAYS_INLINE __m256i pack_levels(__m256i a, __m256i b, __m256i c, __m256i d) {
    return _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
}

/* ---- Horizontal: each half of a vector is in another row, with one lane a channel ---- */

typedef struct row_job {
    __m256i picks;   /* widens the first two taps of each channel */
    __m256i compact; /* drops the lanes that are no channel */
    const uint8_t *sources[ROWS_AT_ONCE];
    uint8_t *targets[ROWS_AT_ONCE];
    ptrdiff_t last_load; /* the last place in a row from which half a vector may be read */
    int32_t safe;        /* the blocks before this output load and store within their rows */
} row_job;

/* Sums, in every row, the window of one lane of the block, or of each with EVERY_LANE. */
ALWAYS_INLINE void sum_window(const row_job *job, ptrdiff_t start, __m256i picks,
                              const tap_pair *weights, int lane, int32_t pairs, int channels,
                              bool careful, __m256i levels[ROW_PAIRS]) {
    split_sum sums[ROW_PAIRS] = {sum_start(), sum_start()};
    for (int32_t pair = 0; pair < pairs; pair += 2, start += (ptrdiff_t)4 * channels) {
        /* What a moved load cannot reach lies past the row, where the weights are zero. */
        const ptrdiff_t moved = careful ? MAX(start - job->last_load, 0) : 0;
        __m256i bytes[ROW_PAIRS];
        for (ptrdiff_t rows = 0; rows < ROW_PAIRS; rows++) {
            bytes[rows] = load_halves(job->sources[2 * rows] + (start - moved),
                                      job->sources[2 * rows + 1] + (start - moved));
        }
        for (int next = 0; next < 2 && pair + next < pairs; next++) {
            const tap_pair *const both = &weights[pair + next];
            const __m256i high =
                lane == EVERY_LANE ? load_twice(both->high) : _mm256_set1_epi32(both->high[lane]);
            const __m256i low =
                lane == EVERY_LANE ? load_twice(both->low) : _mm256_set1_epi32(both->low[lane]);
            const __m256i own =
                _mm256_add_epi8(picks, _mm256_set1_epi8((char)((int)moved + 2 * next * channels)));
            for (int rows = 0; rows < ROW_PAIRS; rows++) {
                sum_add(&sums[rows], _mm256_shuffle_epi8(bytes[rows], own), high, low);
            }
        }
    }
    levels[0] = sum_finish(sums[0]);
    levels[1] = sum_finish(sums[1]);
}

ALWAYS_INLINE void store_block(uint8_t *to, __m128i levels, size_t bytes) {
    uint8_t held[HALF];
    store_half(held, levels);
    memcpy(to, held, bytes);
}

ALWAYS_INLINE void filter_block(const filter_axis *axis, const row_job *job, int32_t x,
                                int32_t pairs, int channels, bool careful) {
    const tap_pair *const weights = block_weights(axis, x);
    const int32_t pixels = careful ? MIN(BLOCK, axis->count - x) : BLOCK;
    __m256i levels[BLOCK][ROW_PAIRS];
#pragma GCC unroll 4
    for (int lane = 0; lane < BLOCK; lane++) {
        const ptrdiff_t start = (ptrdiff_t)axis->first[x + MIN(lane, pixels - 1)] * channels;
        sum_window(job, start, job->picks, weights, lane, pairs, channels, careful, levels[lane]);
    }
    const size_t bytes = careful ? (size_t)pixels * (size_t)channels : HALF;
    const ptrdiff_t place = (ptrdiff_t)x * channels;
    for (ptrdiff_t rows = 0; rows < ROW_PAIRS; rows++) {
        const __m256i packed = _mm256_shuffle_epi8(
            pack_levels(levels[0][rows], levels[1][rows], levels[2][rows], levels[3][rows]),
            job->compact);
        store_block(job->targets[2 * rows] + place, _mm256_castsi256_si128(packed), bytes);
        store_block(job->targets[2 * rows + 1] + place, _mm256_extracti128_si256(packed, 1), bytes);
    }
}

/* With one channel a lane can be an output, if the block's windows start close enough. */
ALWAYS_INLINE void filter_grey_block(const filter_axis *axis, const row_job *job, int32_t x,
                                     int32_t pairs) {
    const __m256i offsets =
        _mm256_sub_epi32(load_twice(axis->first + x), _mm256_set1_epi32(axis->first[x]));
    const __m256i picks = _mm256_add_epi8(_mm256_or_si256(offsets, _mm256_slli_epi32(offsets, 16)),
                                          _mm256_set1_epi32((int32_t)0x80018000));
    __m256i levels[ROW_PAIRS];
    sum_window(job, axis->first[x], picks, block_weights(axis, x), EVERY_LANE, pairs, 1, false,
               levels);
    int32_t packed[VECTOR / BLOCK];
    _mm256_storeu_si256((__m256i *)packed, pack_levels(levels[0], levels[1], levels[0], levels[1]));
    for (int row = 0; row < ROWS_AT_ONCE; row++) {
        memcpy(job->targets[row] + x, &packed[row % 2 * BLOCK + row / 2], BLOCK);
    }
}

ALWAYS_INLINE void filter_safe_blocks(const filter_axis *axis, const row_job *job, int32_t pairs,
                                      int channels) {
    for (int32_t x = 0; x < job->safe; x += BLOCK) {
        if (channels == 1 && axis->first[x + BLOCK - 1] - axis->first[x] <= HALF - 4) {
            filter_grey_block(axis, job, x, pairs);
        } else {
            filter_block(axis, job, x, pairs, channels, false);
        }
    }
}

static row_job plan_rows(const filter_axis *axis, stoker_shape from, int32_t pairs) {
    const int channels = from.channels;
    uint8_t picks[HALF];
    uint8_t compact[HALF];
    for (int byte = 0; byte < HALF; byte++) {
        picks[byte] = (uint8_t)(byte % 2 ? PICK_ZERO : byte / 4 + byte / 2 % 2 * channels);
        compact[byte] = (uint8_t)(byte / channels * 4 + byte % channels);
    }
    row_job job = {.picks = load_twice(picks),
                   .compact = load_twice(compact),
                   .last_load = (ptrdiff_t)shape_row_bytes(from) - HALF,
                   .safe = axis->count / BLOCK * BLOCK};
    const ptrdiff_t last_group = (ptrdiff_t)(pairs - 1) / 2 * 4;
    while (job.safe > 0 && ((axis->first[job.safe - 1] + last_group) * channels > job.last_load ||
                            (ptrdiff_t)(axis->count - job.safe + BLOCK) * channels < HALF)) {
        job.safe -= BLOCK;
    }
    return job;
}

ALWAYS_INLINE void filter_rows(const filter_axis *shared_axis, const stoker_image *from,
                               const stoker_image *to, int channels) {
    /* Stores of bytes may alias anything whose address is known; a copy's is not. */
    const filter_axis axis = *shared_axis;
    const int32_t pairs = ((const prepared_weights *)axis.prepared)->pairs;
    row_job job = plan_rows(shared_axis, from->shape, pairs);
    for (int32_t top = 0; top < from->shape.height; top += ROWS_AT_ONCE) {
        for (int part = 0; part < ROWS_AT_ONCE; part++) {
            const int32_t row = MIN(top + part, from->shape.height - 1);
            job.sources[part] = image_row(from, row);
            job.targets[part] = image_row(to, row);
        }
        if (pairs == 1) {
            filter_safe_blocks(&axis, &job, 1, channels);
        } else if (pairs == 2) {
            filter_safe_blocks(&axis, &job, 2, channels);
        } else if (pairs == 3) {
            filter_safe_blocks(&axis, &job, 3, channels);
        } else {
            filter_safe_blocks(&axis, &job, ROUND_UP(pairs, 2), channels);
        }
        for (int32_t x = job.safe; x < axis.count; x += BLOCK) {
            filter_block(&axis, &job, x, pairs, channels, true);
        }
    }
}

static void filter_horizontal(const filter_axis *axis, const stoker_image *from,
                              const stoker_image *to) {
    const int channels = from->shape.channels;
    if (channels > 4 || shape_row_bytes(from->shape) < HALF) {
        filter_horizontal_c(axis, from, to);
    } else if (channels == 1) {
        filter_rows(axis, from, to, 1);
    } else if (channels == 3) {
        filter_rows(axis, from, to, 3);
    } else {
        filter_rows(axis, from, to, channels);
    }
}

/* ---- Vertical: two rows are interleaved, so that a lane holds two taps ---- */

ALWAYS_INLINE __m256i filter_columns(const uint8_t *from, ptrdiff_t stride, const tap_pair *weights,
                                     int lane, int32_t length) {
    const __m256i zero = _mm256_setzero_si256();
    split_sum sums[4] = {sum_start(), sum_start(), sum_start(), sum_start()};
    for (int32_t tap = 0; tap < length; tap += 2, weights++) {
        const __m256i upper = _mm256_loadu_si256((const __m256i *)(from + tap * stride));
        const __m256i lower =
            _mm256_loadu_si256((const __m256i *)(from + MIN(tap + 1, length - 1) * stride));
        const __m256i left = _mm256_unpacklo_epi8(upper, lower);
        const __m256i right = _mm256_unpackhi_epi8(upper, lower);
        const __m256i high = _mm256_set1_epi32(weights->high[lane]);
        const __m256i low = _mm256_set1_epi32(weights->low[lane]);
        sum_add(&sums[0], _mm256_unpacklo_epi8(left, zero), high, low);
        sum_add(&sums[1], _mm256_unpackhi_epi8(left, zero), high, low);
        sum_add(&sums[2], _mm256_unpacklo_epi8(right, zero), high, low);
        sum_add(&sums[3], _mm256_unpackhi_epi8(right, zero), high, low);
    }
    return pack_levels(sum_finish(sums[0]), sum_finish(sums[1]), sum_finish(sums[2]),
                       sum_finish(sums[3]));
}

ALWAYS_INLINE void filter_row(const filter_axis *axis, int32_t row, const stoker_image *from,
                              uint8_t *restrict to, int32_t length) {
    const ptrdiff_t last = (ptrdiff_t)shape_row_bytes(from->shape) - VECTOR;
    const ptrdiff_t stride = from->stride;
    const uint8_t *const window = image_row(from, axis->first[row]);
    const tap_pair *const weights = block_weights(axis, row);
    for (ptrdiff_t next = 0; next < last + VECTOR; next += VECTOR) {
        const ptrdiff_t start = MIN(next, last);
        _mm256_storeu_si256((__m256i *)(to + start),
                            filter_columns(window + start, stride, weights, row % BLOCK, length));
    }
}

static void filter_vertical(const filter_axis *axis, const stoker_image *from,
                            const stoker_image *to) {
    if (shape_row_bytes(from->shape) < VECTOR) {
        filter_vertical_c(axis, from, to);
        return;
    }
    for (int32_t row = 0; row < axis->count; row++) {
        const int32_t length = axis->length[row];
        if (length == 2) {
            filter_row(axis, row, from, image_row(to, row), 2);
        } else if (length == 3) {
            filter_row(axis, row, from, image_row(to, row), 3);
        } else if (length == 4) {
            filter_row(axis, row, from, image_row(to, row), 4);
        } else {
            filter_row(axis, row, from, image_row(to, row), length);
        }
    }
}

void filter_init_avx2(kernels *table) {
    table->filter_prepare = filter_prepare;
    table->filter_horizontal = filter_horizontal;
    table->filter_vertical = filter_vertical;
}
