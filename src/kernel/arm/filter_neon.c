/* Separable filters on NEON, whose 32-bit multiply-add takes the weights as they are. */
#include "kernel/kernels.h"

#include <arm_neon.h>

enum { VECTOR = 16, LANES = 4, ROWS_AT_ONCE = 4 };

/* Picks one byte into each lane. Any index that is past the vector gives zero. */
ALWAYS_INLINE uint8x16_t lane_picks(int first) {
    const uint32x4_t places = {0xffffff00, 0xffffff01, 0xffffff02, 0xffffff03};
    return vreinterpretq_u8_u32(vaddq_u32(places, vdupq_n_u32((uint32_t)first)));
}

ALWAYS_INLINE int32x4_t widen(uint8x16_t bytes, uint8x16_t picks) {
    return vreinterpretq_s32_u8(vqtbl1q_u8(bytes, picks));
}

/* The lower 16 bits of a sum cannot change how it rounds, so they are dropped first. */
ALWAYS_INLINE uint8x8_t round_sums(int32x4_t a, int32x4_t b) {
    const int16x8_t upper = vuzp2q_s16(vreinterpretq_s16_s32(a), vreinterpretq_s16_s32(b));
    return vqrshrun_n_s16(upper, FILTER_BITS - 16);
}

ALWAYS_INLINE uint8x16_t pack_levels(const int32x4_t sums[4]) {
    return vcombine_u8(round_sums(sums[0], sums[1]), round_sums(sums[2], sums[3]));
}

/* ---- Horizontal: a lane is a channel, or with one channel a tap ---- */

typedef struct row_job {
    uint8x16_t compact; /* drops the lanes that are no channel */
    const uint8_t *sources[ROWS_AT_ONCE];
    uint8_t *targets[ROWS_AT_ONCE];
    ptrdiff_t last_load; /* the last place in a row from which a vector may be read */
    int32_t safe;        /* the blocks before this output load and store within their rows */
} row_job;

ALWAYS_INLINE int32x4_t add_taps(int32x4_t sum, uint8x16_t bytes, int32x4_t weights, int first,
                                 int channels) {
    if (channels == 1) {
        return vmlaq_s32(sum, widen(bytes, lane_picks(first)), weights);
    }
    sum = vmlaq_laneq_s32(sum, widen(bytes, lane_picks(first)), weights, 0);
    sum = vmlaq_laneq_s32(sum, widen(bytes, lane_picks(first + channels)), weights, 1);
    sum = vmlaq_laneq_s32(sum, widen(bytes, lane_picks(first + 2 * channels)), weights, 2);
    return vmlaq_laneq_s32(sum, widen(bytes, lane_picks(first + 3 * channels)), weights, 3);
}

ALWAYS_INLINE void sum_window(const filter_axis *axis, const row_job *job, int32_t x, int32_t taps,
                              int channels, bool careful, int32x4_t sums[ROWS_AT_ONCE]) {
    for (int row = 0; row < ROWS_AT_ONCE; row++) {
        sums[row] = vdupq_n_s32(0);
    }
    for (int32_t tap = 0; tap < taps; tap += FILTER_TAP_GROUP) {
        const ptrdiff_t start = ((ptrdiff_t)axis->first[x] + tap) * channels;
        /* What a moved load cannot reach lies past the row, where the weights are zero. */
        const ptrdiff_t moved = careful ? MAX(start - job->last_load, 0) : 0;
        const int32x4_t weights = vld1q_s32(axis->weights + (ptrdiff_t)x * taps + tap);
        for (int row = 0; row < ROWS_AT_ONCE; row++) {
            const uint8x16_t bytes = vld1q_u8(job->sources[row] + (start - moved));
            sums[row] = add_taps(sums[row], bytes, weights, (int)moved, channels);
        }
    }
}

ALWAYS_INLINE uint8x16_t finish_pixels(const row_job *job, const int32x4_t sums[LANES],
                                       int channels) {
    if (channels == 1) {
        const int32x4_t totals =
            vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3]));
        return vcombine_u8(round_sums(totals, totals), vdup_n_u8(0));
    }
    return vqtbl1q_u8(pack_levels(sums), job->compact);
}

ALWAYS_INLINE void filter_block(const filter_axis *axis, const row_job *job, int32_t x,
                                int32_t taps, int channels, bool careful) {
    const int32_t pixels = careful ? MIN(LANES, axis->count - x) : LANES;
    int32x4_t sums[LANES][ROWS_AT_ONCE];
#pragma GCC unroll 4
    for (int pixel = 0; pixel < LANES; pixel++) {
        sum_window(axis, job, x + MIN(pixel, pixels - 1), taps, channels, careful, sums[pixel]);
    }
#pragma GCC unroll 4
    for (int row = 0; row < ROWS_AT_ONCE; row++) {
        const int32x4_t own[LANES] = {sums[0][row], sums[1][row], sums[2][row], sums[3][row]};
        uint8_t levels[VECTOR];
        vst1q_u8(levels, finish_pixels(job, own, channels));
        memcpy(job->targets[row] + (ptrdiff_t)x * channels, levels,
               careful ? (size_t)pixels * (size_t)channels : VECTOR);
    }
}

static row_job plan_rows(const filter_axis *axis, stoker_shape from) {
    const int channels = from.channels;
    uint8_t compact[VECTOR];
    for (int byte = 0; byte < VECTOR; byte++) {
        compact[byte] = (uint8_t)(byte / channels * LANES + byte % channels);
    }
    row_job job = {.compact = vld1q_u8(compact),
                   .last_load = (ptrdiff_t)shape_row_bytes(from) - VECTOR,
                   .safe = axis->count / LANES * LANES};
    const ptrdiff_t last_group = axis->taps - FILTER_TAP_GROUP;
    while (job.safe > 0 && ((axis->first[job.safe - 1] + last_group) * channels > job.last_load ||
                            (ptrdiff_t)(axis->count - job.safe + LANES) * channels < VECTOR)) {
        job.safe -= LANES;
    }
    return job;
}

ALWAYS_INLINE void filter_rows(const filter_axis *shared_axis, const stoker_image *from,
                               const stoker_image *to, int channels) {
    /* Stores of bytes may alias anything whose address is known; a copy's is not. */
    const filter_axis axis = *shared_axis;
    row_job job = plan_rows(shared_axis, from->shape);
    for (int32_t top = 0; top < from->shape.height; top += ROWS_AT_ONCE) {
        for (int part = 0; part < ROWS_AT_ONCE; part++) {
            const int32_t row = MIN(top + part, from->shape.height - 1);
            job.sources[part] = image_row(from, row);
            job.targets[part] = image_row(to, row);
        }
        for (int32_t x = 0; x < axis.count; x += LANES) {
            if (x >= job.safe) {
                filter_block(&axis, &job, x, axis.taps, channels, true);
            } else if (axis.taps == FILTER_TAP_GROUP) {
                filter_block(&axis, &job, x, FILTER_TAP_GROUP, channels, false);
            } else {
                filter_block(&axis, &job, x, axis.taps, channels, false);
            }
        }
    }
}

static void filter_horizontal(const filter_axis *axis, const stoker_image *from,
                              const stoker_image *to) {
    const int channels = from->shape.channels;
    if (channels > LANES || shape_row_bytes(from->shape) < VECTOR) {
        filter_horizontal_c(axis, from, to);
    } else if (channels == 1) {
        filter_rows(axis, from, to, 1);
    } else if (channels == 3) {
        filter_rows(axis, from, to, 3);
    } else {
        filter_rows(axis, from, to, channels);
    }
}

/* ---- Vertical: a lane is a byte of the row ---- */

ALWAYS_INLINE uint8x16_t filter_columns(const uint8_t *from, ptrdiff_t stride,
                                        const int32_t *weights, int32_t length) {
    int32x4_t sums[4] = {vdupq_n_s32(0), vdupq_n_s32(0), vdupq_n_s32(0), vdupq_n_s32(0)};
    for (int32_t tap = 0; tap < length; tap++) {
        const uint8x16_t bytes = vld1q_u8(from + tap * stride);
        for (int part = 0; part < 4; part++) {
            const int32x4_t levels = widen(bytes, lane_picks(part * LANES));
            sums[part] = vmlaq_n_s32(sums[part], levels, weights[tap]);
        }
    }
    return pack_levels(sums);
}

static void filter_vertical(const filter_axis *axis, const stoker_image *from,
                            const stoker_image *to) {
    const ptrdiff_t last = (ptrdiff_t)shape_row_bytes(from->shape) - VECTOR;
    const ptrdiff_t stride = from->stride;
    if (last < 0) {
        filter_vertical_c(axis, from, to);
        return;
    }
    for (int32_t row = 0; row < axis->count; row++) {
        const uint8_t *const window = image_row(from, axis->first[row]);
        const int32_t *const weights = axis->weights + (ptrdiff_t)row * axis->taps;
        const int32_t length = axis->length[row];
        uint8_t *const target = image_row(to, row);
        for (ptrdiff_t next = 0; next < last + VECTOR; next += VECTOR) {
            const ptrdiff_t start = MIN(next, last);
            vst1q_u8(target + start, filter_columns(window + start, stride, weights, length));
        }
    }
}

void filter_init_neon(kernels *table) {
    table->filter_horizontal = filter_horizontal;
    table->filter_vertical = filter_vertical;
}
