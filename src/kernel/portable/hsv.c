/* HSV and HLS. Each loop keeps to the narrowest integers that hold its numbers, and has no branch.
 */
#include "kernel/kernels.h"

ALWAYS_INLINE uint8_t higher(uint8_t a, uint8_t b) {
    return a > b ? a : b;
}

ALWAYS_INLINE uint8_t lower(uint8_t a, uint8_t b) {
    return a < b ? a : b;
}

typedef struct hexagon {
    uint8_t value;
    uint8_t chroma;
    int16_t angle; /* in which a sixth of a turn is `chroma`; from -1 sixth to 5 */
} hexagon;

ALWAYS_INLINE hexagon hexagon_of(uint8_t red, uint8_t green, uint8_t blue) {
    const uint8_t value = higher(higher(red, green), blue);
    const uint8_t chroma = (uint8_t)(value - lower(lower(red, green), blue));
    const int16_t near_red = (int16_t)(green - blue);
    const int16_t near_green = (int16_t)(blue - red + 2 * chroma);
    const int16_t near_blue = (int16_t)(red - green + 4 * chroma);
    const int16_t not_red = value == green ? near_green : near_blue;
    return (hexagon){value, chroma, value == red ? near_red : not_red};
}

ALWAYS_INLINE bool is_between(uint8_t number, uint8_t least, uint8_t most) {
    return (uint8_t)(number - least) <= (uint8_t)(most - least);
}

/* Pillow truncates a float, which for these hues falls just short when it should be whole. */
ALWAYS_INLINE bool falls_short(uint8_t hue) {
    return is_between(hue, 1, 31) | (is_between(hue, 88, 104) & ((hue & 3) == 0)) |
           (is_between(hue, 129, 149) & ((hue & 1) == 1)) |
           (is_between(hue, 153, 209) & ((hue & 3) == 1)) | ((hue | 8) == 184);
}

/* A correctly rounded quotient of such small numbers truncates as the exact one does. */
ALWAYS_INLINE void to_pillow_hsv(uint8_t *restrict first, uint8_t *restrict second,
                                 uint8_t *restrict third, size_t count) {
    for (size_t pixel = 0; pixel < count; pixel++) {
        const hexagon place = hexagon_of(first[pixel], second[pixel], third[pixel]);
        const uint16_t twice = (uint16_t)(2 * higher(place.chroma, 1));
        const int16_t around = (int16_t)(place.angle + 3 * twice);
        const int16_t angle = place.angle < 0 ? around : place.angle;
        const uint16_t hue = (uint16_t)(int32_t)((float)angle * 85 / (float)twice);
        const bool whole = (uint16_t)(hue * twice) == (uint16_t)(angle * 85);
        const uint16_t scaled = (uint16_t)(place.chroma * UINT8_MAX);
        first[pixel] = (uint8_t)(hue - (whole & falls_short((uint8_t)hue)));
        second[pixel] = (uint8_t)(int32_t)((float)scaled / (float)higher(place.value, 1));
        third[pixel] = place.value;
    }
}

/* OpenCV multiplies by reciprocals that it has rounded to 12 bits. */
ALWAYS_INLINE int16_t opencv_quotient(int16_t number, float factor, uint8_t divisor) {
    const int32_t reciprocal = round_to_even(factor * 4096 / (float)higher(divisor, 1));
    return (int16_t)((number * reciprocal + 2048) >> 12);
}

ALWAYS_INLINE void to_opencv_hsv(uint8_t *restrict first, uint8_t *restrict second,
                                 uint8_t *restrict third, size_t count) {
    for (size_t pixel = 0; pixel < count; pixel++) {
        const hexagon place = hexagon_of(first[pixel], second[pixel], third[pixel]);
        const int16_t hue = opencv_quotient(place.angle, TURN_OPENCV / 6.0F, place.chroma);
        first[pixel] = (uint8_t)(hue < 0 ? hue + TURN_OPENCV : hue);
        second[pixel] = (uint8_t)opencv_quotient(place.chroma, UINT8_MAX, place.value);
        third[pixel] = place.value;
    }
}

static void to_hsv(const colour_planes *planes, hue_turn turn) {
    uint8_t *const *const levels = planes->levels;
    if (turn == TURN_PILLOW) {
        to_pillow_hsv(levels[0], levels[1], levels[2], planes->count);
    } else {
        to_opencv_hsv(levels[0], levels[1], levels[2], planes->count);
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
        from_any_hsv(levels[0], levels[1], levels[2], planes->count, 6, UINT8_MAX);
    } else {
        from_any_hsv(levels[0], levels[1], levels[2], planes->count, 1, TURN_OPENCV / 6);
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
    const size_t count = planes->count;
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

ALWAYS_INLINE uint8_t stretched(uint8_t level, float scale, float offset) {
    return (uint8_t)(int32_t)((float)level * scale + offset);
}

ALWAYS_INLINE void bleach_planes(uint8_t *restrict red, uint8_t *restrict green,
                                 uint8_t *restrict blue, size_t count, int32_t below, float gain) {
    for (size_t pixel = 0; pixel < count; pixel++) {
        const uint8_t highest = higher(higher(red[pixel], green[pixel]), blue[pixel]);
        const uint8_t lowest = lower(lower(red[pixel], green[pixel]), blue[pixel]);
        /* Ties fall as they do in OpenCV's floats. */
        const float shares = (float)highest * (1.0F / 255) + (float)lowest * (1.0F / 255);
        const int32_t lightness = round_to_even(shares * 127.5F);
        const int32_t raised = (int32_t)((float)lightness * gain);
        const int32_t bleached = MIN(raised, UINT8_MAX);

        /* Saturation stays if the distances from the lightness grow with the room around it. */
        const int32_t sum = highest + lowest;
        const int32_t new_sum = lightness < below ? 2 * bleached : sum;
        const int32_t room = MIN(sum, 2 * UINT8_MAX - sum);
        const int32_t new_room = MIN(new_sum, 2 * UINT8_MAX - new_sum);
        const float scale = (float)new_room / (float)(room + (room == 0));
        const float offset = ((float)(new_sum + 1) - (float)sum * scale) * 0.5F;
        red[pixel] = stretched(red[pixel], scale, offset);
        green[pixel] = stretched(green[pixel], scale, offset);
        blue[pixel] = stretched(blue[pixel], scale, offset);
    }
}

static void bleach(const colour_planes *planes, int32_t below, float gain) {
    uint8_t *const *const levels = planes->levels;
    bleach_planes(levels[0], levels[1], levels[2], planes->count, below, gain);
}

void LEVEL_NAME(hsv_init)(kernels *table) {
    table->colour.to_hsv = to_hsv;
    table->colour.from_hsv = from_hsv;
    table->colour.shift_hsv = shift_hsv;
    table->colour.bleach = bleach;
}
