/* Sums and blends of a pixel's channels. */
#include "kernel/vectors.h"

static void merge_planes(const colour_planes *from, uint8_t *restrict to) {
    const colour_planes planes = *from;
    for (size_t pixel = 0; pixel < planes.count; pixel++) {
        to[3 * pixel] = planes.levels[0][pixel];
        to[3 * pixel + 1] = planes.levels[1][pixel];
        to[3 * pixel + 2] = planes.levels[2][pixel];
    }
}

/* The weights are 19595, 38470 and 7471 in 65536, taken a byte at a time to stay within 16 bits. */
static void luma(const colour_planes *from, uint8_t *restrict to) {
    const colour_planes planes = *from;
    for (size_t pixel = 0; pixel < planes_room(planes.count); pixel++) {
        const uint16_t red = planes.levels[0][pixel];
        const uint16_t green = planes.levels[1][pixel];
        const uint16_t blue = planes.levels[2][pixel];
        const uint16_t high = (uint16_t)(76 * red + 150 * green + 29 * blue);
        const uint16_t low = (uint16_t)(139 * red + 70 * green + 47 * blue);
        to[pixel] = (uint8_t)((uint16_t)(high + (low >> 8) + 128) >> 8);
    }
}

static void blend(const uint8_t *bases, float factor, const colour_planes *given) {
    const colour_planes planes = *given;
    for (size_t at = 0; at < planes_room(planes.count); at += VECTOR) {
        const byte_vector base_bytes = bytes_load(bases + at);
#pragma GCC unroll 3
        for (int plane = 0; plane < 3; plane++) {
            const byte_vector levels = bytes_load(planes.levels[plane] + at);
            int_vector blended[4];
#pragma GCC unroll 4
            for (int quarter = 0; quarter < 4; quarter++) {
                const float_vector base = bytes_to_floats(base_bytes, quarter);
                const float_vector level = bytes_to_floats(levels, quarter);
                blended[quarter] = floats_truncate(base + factor * (level - base));
            }
            bytes_store(planes.levels[plane] + at, ints_to_bytes(blended));
        }
    }
}

ALWAYS_INLINE void weigh_so_many(colour_planes planes, const level_weights *given, int count,
                                 uint8_t *const *to) {
    level_weights sums[3];
    memcpy(sums, given, (size_t)count * sizeof *sums);
    for (size_t at = 0; at < planes_room(planes.count); at += VECTOR) {
        short_vector terms[2][3];
        for (int plane = 0; plane < 3; plane++) {
            terms[0][plane] = bytes_widen(bytes_load(planes.levels[plane] + at), 0);
            terms[1][plane] = bytes_widen(bytes_load(planes.levels[plane] + at), 1);
        }
#pragma GCC unroll 3
        for (int sum = 0; sum < count; sum++) {
            const short_vector halves[2] = {shorts_sum(terms[0], sums[sum]),
                                            shorts_sum(terms[1], sums[sum])};
            bytes_store(to[sum] + at, shorts_narrow(halves));
        }
    }
}

static void weigh(const colour_planes *from, const level_weights *sums, int count,
                  uint8_t *const *to) {
    if (count == 1) {
        weigh_so_many(*from, sums, 1, to);
    } else if (count == 2) {
        weigh_so_many(*from, sums, 2, to);
    } else {
        weigh_so_many(*from, sums, 3, to);
    }
}

/* Gives the factor and the offset that take each level to its bleached one, before truncation. */
ALWAYS_INLINE void bleach_line(short_vector highest, short_vector lowest, int16_t below, float gain,
                               float_vector scales[2], float_vector offsets[2]) {
    int_vector lightness[2];
    int_vector raised[2];
    for (int half = 0; half < 2; half++) {
        /* Ties fall as they do in OpenCV's floats. */
        const float_vector shares = shorts_to_floats(highest, half) * (1.0F / 255) +
                                    shorts_to_floats(lowest, half) * (1.0F / 255);
        lightness[half] = floats_round(shares * 127.5F);
        raised[half] = floats_truncate(ints_to_floats(lightness[half]) * gain);
    }
    /* Saturation stays if the distances from the lightness grow with the room around it. */
    const short_vector bleached = shorts_min(ints_narrow(raised), (short_vector){0} + UINT8_MAX);
    const short_vector sum = highest + lowest;
    const short_vector new_sum = VECTOR_SELECT(ints_narrow(lightness) < below, 2 * bleached, sum);
    const short_vector room = shorts_min(sum, 2 * UINT8_MAX - sum);
    const short_vector new_room = shorts_min(new_sum, 2 * UINT8_MAX - new_sum);
    for (int half = 0; half < 2; half++) {
        scales[half] =
            shorts_to_floats(new_room, half) / shorts_to_floats(room - (room == 0), half);
        offsets[half] =
            (shorts_to_floats(new_sum + 1, half) - shorts_to_floats(sum, half) * scales[half]) *
            0.5F;
    }
}

static void bleach(const colour_planes *given, int32_t below, float gain) {
    const colour_planes planes = *given;
    for (size_t at = 0; at < planes_room(planes.count); at += VECTOR) {
        const byte_vector rgb[3] = {bytes_load(planes.levels[0] + at),
                                    bytes_load(planes.levels[1] + at),
                                    bytes_load(planes.levels[2] + at)};
        const byte_vector highest = bytes_max(bytes_max(rgb[0], rgb[1]), rgb[2]);
        const byte_vector lowest = bytes_min(bytes_min(rgb[0], rgb[1]), rgb[2]);
        float_vector scales[4];
        float_vector offsets[4];
        bleach_line(bytes_widen(highest, 0), bytes_widen(lowest, 0), (int16_t)below, gain, scales,
                    offsets);
        bleach_line(bytes_widen(highest, 1), bytes_widen(lowest, 1), (int16_t)below, gain,
                    scales + 2, offsets + 2);
#pragma GCC unroll 3
        for (int plane = 0; plane < 3; plane++) {
            int_vector levels[4];
#pragma GCC unroll 4
            for (int quarter = 0; quarter < 4; quarter++) {
                levels[quarter] = floats_truncate(
                    bytes_to_floats(rgb[plane], quarter) * scales[quarter] + offsets[quarter]);
            }
            bytes_store(planes.levels[plane] + at, ints_to_bytes(levels));
        }
    }
}

void LEVEL_NAME(planes_init)(kernels *table) {
    table->colour.merge_planes = merge_planes;
    table->colour.luma = luma;
    table->colour.blend = blend;
    table->colour.weigh = weigh;
    table->colour.bleach = bleach;
}
