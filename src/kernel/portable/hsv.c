/* HSV. Each loop keeps to the narrowest integers that hold its numbers, and has no branch. */
#include "kernel/vectors.h"

ALWAYS_INLINE uint8_t higher(uint8_t a, uint8_t b) {
    return a > b ? a : b;
}

ALWAYS_INLINE uint8_t lower(uint8_t a, uint8_t b) {
    return a < b ? a : b;
}

/* A hue is `corner` sixths of a turn from red, and (ahead - behind) / chroma sixths more. */
typedef struct hexagon {
    byte_vector value;
    byte_vector chroma;
    byte_vector corner;
    byte_vector ahead;
    byte_vector behind;
} hexagon;

ALWAYS_INLINE hexagon hexagon_of(byte_vector red, byte_vector green, byte_vector blue) {
    const byte_vector value = bytes_max(bytes_max(red, green), blue);
    const byte_vector not_red = (byte_vector)(value != red);
    const byte_vector is_green = (byte_vector)(value == green);
    return (hexagon){
        .value = value,
        .chroma = value - bytes_min(bytes_min(red, green), blue),
        .corner = not_red & (4 - (is_green & 2)),
        .ahead = VECTOR_SELECT(not_red, VECTOR_SELECT(is_green, blue, red), green),
        .behind = VECTOR_SELECT(not_red, VECTOR_SELECT(is_green, red, green), blue),
    };
}

/* The hue times the chroma, from -1 sixth to 5. */
ALWAYS_INLINE short_vector hexagon_angle(hexagon place, int half) {
    return bytes_widen(place.corner, half) * bytes_widen(place.chroma, half) +
           bytes_widen(place.ahead, half) - bytes_widen(place.behind, half);
}

ALWAYS_INLINE short_vector divisor_of(byte_vector levels, int half) {
    return bytes_widen(bytes_max(levels, (byte_vector){0} + 1), half);
}

ALWAYS_INLINE byte_vector is_between(byte_vector numbers, uint8_t least, uint8_t most) {
    const byte_vector past = numbers - least;
    return (byte_vector)(bytes_min(past, (byte_vector){0} + (uint8_t)(most - least)) == past);
}

/* Pillow truncates a float, which for these hues falls just short when it should be whole. */
ALWAYS_INLINE byte_vector falls_short(byte_vector hue) {
    return is_between(hue, 1, 31) | (is_between(hue, 88, 104) & (byte_vector)((hue & 3) == 0)) |
           (is_between(hue, 129, 149) & (byte_vector)((hue & 1) == 1)) |
           (is_between(hue, 153, 209) & (byte_vector)((hue & 3) == 1)) |
           (byte_vector)((hue | 8) == 184);
}

/* A correctly rounded quotient of such small numbers truncates as the exact one does. */
ALWAYS_INLINE short_vector quotient(short_vector number, float factor, short_vector divisor) {
    int_vector halves[2];
    for (int half = 0; half < 2; half++) {
        halves[half] = floats_truncate(shorts_to_floats(number, half) * factor /
                                       shorts_to_floats(divisor, half));
    }
    return ints_narrow(halves);
}

ALWAYS_INLINE void pillow_hsv(hexagon place, byte_vector *hue, byte_vector *saturation) {
    short_vector hues[2];
    short_vector whole[2];
    short_vector saturations[2];
#pragma GCC unroll 2
    for (int half = 0; half < 2; half++) {
        const short_vector chroma = divisor_of(place.chroma, half);
        short_vector angle = hexagon_angle(place, half);
        angle += angle >> 15 & 6 * chroma;
        hues[half] = quotient(angle, UINT8_MAX / 6.0F, chroma);
        whole[half] = ((wrapping_vector)hues[half] * (wrapping_vector)(2 * chroma) ==
                       (wrapping_vector)angle * 85) &
                      1;
        saturations[half] =
            quotient(bytes_widen(place.chroma, half), UINT8_MAX, divisor_of(place.value, half));
    }
    *hue = shorts_narrow(hues);
    *hue -= shorts_narrow(whole) & falls_short(*hue);
    *saturation = shorts_narrow(saturations);
}

/* OpenCV multiplies by reciprocals that it has rounded to 12 bits. The number is above -256. */
ALWAYS_INLINE short_vector opencv_quotient(short_vector number, float factor,
                                           short_vector divisor) {
    int_vector halves[2];
    for (int half = 0; half < 2; half++) {
        const int_vector reciprocal = floats_round(factor * 4096 / shorts_to_floats(divisor, half));
        halves[half] = ((shorts_widen(number + 256, half) - 256) * reciprocal + 2048) >> 12;
    }
    return ints_narrow(halves);
}

ALWAYS_INLINE void opencv_hsv(hexagon place, byte_vector *hue, byte_vector *saturation) {
    short_vector hues[2];
    short_vector saturations[2];
#pragma GCC unroll 2
    for (int half = 0; half < 2; half++) {
        hues[half] = opencv_quotient(hexagon_angle(place, half), TURN_OPENCV / 6.0F,
                                     divisor_of(place.chroma, half));
        hues[half] += hues[half] >> 15 & TURN_OPENCV;
        saturations[half] = opencv_quotient(bytes_widen(place.chroma, half), UINT8_MAX,
                                            divisor_of(place.value, half));
    }
    *hue = shorts_narrow(hues);
    *saturation = shorts_narrow(saturations);
}

static void to_hsv(const colour_planes *given, hue_turn turn) {
    const colour_planes planes = *given;
    for (size_t at = 0; at < planes_room(planes.count); at += VECTOR) {
        const hexagon place =
            hexagon_of(bytes_load(planes.levels[0] + at), bytes_load(planes.levels[1] + at),
                       bytes_load(planes.levels[2] + at));
        byte_vector hue;
        byte_vector saturation;
        if (turn == TURN_PILLOW) {
            pillow_hsv(place, &hue, &saturation);
        } else {
            opencv_hsv(place, &hue, &saturation);
        }
        bytes_store(planes.levels[0] + at, hue);
        bytes_store(planes.levels[1] + at, saturation);
        bytes_store(planes.levels[2] + at, place.value);
    }
}

/* Rounds (255 high + low) part / (255 sixth) to the nearest, within 16 bits. */
ALWAYS_INLINE uint8_t part_of_chroma(uint16_t high, uint16_t low, uint16_t part, uint16_t sixth) {
    const int half = UINT8_MAX * sixth / 2;
    const uint16_t carried = (uint16_t)(low * part + half % UINT8_MAX) / UINT8_MAX;
    return (uint8_t)((uint16_t)(high * part + carried + half / UINT8_MAX) / sixth);
}

/* A hue times `scale` counts `sixth` steps in each sixth of a turn. */
ALWAYS_INLINE void from_any_hsv(uint8_t *restrict first, uint8_t *restrict second,
                                uint8_t *restrict third, size_t count, uint16_t scale,
                                uint16_t sixth) {
    for (size_t pixel = 0; pixel < count; pixel++) {
        const uint8_t value = third[pixel];
        const uint16_t angle = (uint16_t)(first[pixel] * scale);
        /* The middle channel is at the value in every other corner of the hexagon. */
        const uint16_t along = angle % (uint16_t)(2 * sixth);
        const int16_t past = (int16_t)(along - sixth);
        const uint16_t part = (uint16_t)(past < 0 ? -past : past);
        const uint16_t product = (uint16_t)(value * second[pixel]);
        const uint16_t high = product / UINT8_MAX;
        const uint16_t low = product % UINT8_MAX;
        const uint8_t middle = (uint8_t)(value - part_of_chroma(high, low, part, sixth));
        const uint8_t least = (uint8_t)(value - (uint16_t)(product + 127) / UINT8_MAX);

        /* In a third of a turn, one channel falls, the next one rises and the last stays low. */
        const uint8_t turned = (uint8_t)(angle / (uint16_t)(2 * sixth));
        const uint8_t third_of_turn = lower(turned, (uint8_t)(turned - 3));
        const uint8_t falling = past < 0 ? value : middle;
        const uint8_t rising = past < 0 ? middle : value;
        const bool from_red = third_of_turn == 0;
        const bool from_green = third_of_turn == 1;
        first[pixel] = from_red ? falling : from_green ? least : rising;
        second[pixel] = from_red ? rising : from_green ? falling : least;
        third[pixel] = from_red ? least : from_green ? rising : falling;
    }
}

static void from_hsv(const colour_planes *planes, hue_turn turn) {
    uint8_t *const *const levels = planes->levels;
    if (turn == TURN_PILLOW) {
        from_any_hsv(levels[0], levels[1], levels[2], planes_room(planes->count), 6, UINT8_MAX);
    } else {
        from_any_hsv(levels[0], levels[1], levels[2], planes_room(planes->count), 1,
                     TURN_OPENCV / 6);
    }
}

ALWAYS_INLINE void shift_levels(uint8_t *levels, size_t count, int16_t shift, bool keeps_zero) {
    const uint8_t up = (uint8_t)MAX(shift, 0);
    const uint8_t down = (uint8_t)MAX(-shift, 0);
    const uint8_t most = (uint8_t)(UINT8_MAX - up);
    for (size_t pixel = 0; shift != 0 && pixel < count; pixel++) {
        const uint8_t shifted = (uint8_t)(lower(higher(levels[pixel], down), most) + up - down);
        levels[pixel] = keeps_zero && levels[pixel] == 0 ? 0 : shifted;
    }
}

static void shift_hsv(const colour_planes *planes, hsv_shift shift) {
    const size_t count = planes_room(planes->count);
    uint8_t *const hues = planes->levels[0];
    const uint8_t last_unwrapped = (uint8_t)(shift.turn - 1 - shift.hue);
    const uint8_t wrapped = (uint8_t)(shift.hue - shift.turn);
    for (size_t pixel = 0; pixel < count; pixel++) {
        hues[pixel] =
            (uint8_t)(hues[pixel] + (hues[pixel] <= last_unwrapped ? shift.hue : wrapped));
    }
    shift_levels(planes->levels[1], count, shift.saturation, true);
    shift_levels(planes->levels[2], count, shift.value, false);
}

void LEVEL_NAME(hsv_init)(kernels *table) {
    table->colour.to_hsv = to_hsv;
    table->colour.from_hsv = from_hsv;
    table->colour.shift_hsv = shift_hsv;
}
