/* Kernels that change each pixel by itself. The rules of kernels.h hold. */
#ifndef STOKER_KERNEL_COLOUR_H
#define STOKER_KERNEL_COLOUR_H

#include "base/image.h"

/* Pixels with their channels apart. Planes that a kernel writes overlap nothing. */
typedef struct colour_planes {
    uint8_t *levels[3];
    size_t count;
} colour_planes;

/* The kernels from luma to bleach work on so many bytes of a plane, and so have no tail. */
static inline size_t planes_room(size_t count) {
    return ROUND_UP(count, CACHE_LINE);
}

/* A larger factor would change no result. */
enum { MOST_BLEND_FACTOR = 256 };

/* The offset and the products are summed, shifted down and clamped. The sum fits 31 bits. */
typedef struct level_weights {
    int16_t factors[3];
    int32_t offset;
    int32_t shift;
} level_weights;

/* Whose HSV it is, by the number of steps after which a shifted hue wraps around. */
typedef enum hue_turn { TURN_OPENCV = 180, TURN_PILLOW = 256 } hue_turn;

typedef struct hsv_shift {
    hue_turn turn;
    uint8_t hue;        /* less than a turn */
    int16_t saturation; /* these two are from -255 to 255 */
    int16_t value;
} hsv_shift;

enum { LAB_LINEAR_WHITE = 255 * 8, LAB_ROOT_BITS = 15, LAB_ENCODED_WHITE = 4096 };

/* The curves between sRGB and Lab, at the precision that OpenCV has for uint8. */
typedef struct lab_tables {
    int16_t linear[256];                    /* up to LAB_LINEAR_WHITE */
    int16_t root[LAB_LINEAR_WHITE + 1];     /* in 2^-LAB_ROOT_BITS, less a half so that 1 fits */
    uint8_t encoded[LAB_ENCODED_WHITE + 1]; /* from linear light */
} lab_tables;

/* A row of pixels that each lie between the centres of four tiles, which have a map each. */
typedef struct tile_row {
    /* For each four tiles, 256 entries whose bytes are what the upper left, upper right, lower left
     * and lower right make of a level. */
    const uint32_t *corners;
    const int32_t *starts; /* of each pixel's 256 entries */
    const float *across;   /* each pixel's share of the right tiles, from 0 to 1 */
    float down;
    size_t count;
} tile_row;

/* All levels are uint8. */
typedef struct colour_kernels {
    /* With 256 entries of `maps` a channel. The images do not overlap. */
    void (*map_levels)(const uint8_t *maps, const stoker_image *from, const stoker_image *to);

    /* Of 3 channels, each of `to` is that pick of `from`. The images do not overlap. */
    void (*pick_channels)(const int32_t picks[3], const stoker_image *from, const stoker_image *to);

    uint64_t (*sum_levels)(const uint8_t *levels, size_t count);

    /* Each result is as long as a row. */
    void (*column_extremes)(const stoker_image *image, uint8_t *lowest, uint8_t *highest);

    void (*merge_planes)(const colour_planes *from, uint8_t *to);

    /* Pillow's grey. */
    void (*luma)(const colour_planes *from, uint8_t *to);

    /* Multiplies each level's distance from its pixel's base, as Pillow's blend does. */
    void (*blend)(const uint8_t *bases, float factor, const colour_planes *planes);

    /* Makes a plane for each of up to 3 sums. */
    void (*weigh)(const colour_planes *from, const level_weights *sums, int count,
                  uint8_t *const *to);

    void (*to_hsv)(const colour_planes *planes, hue_turn turn);
    void (*from_hsv)(const colour_planes *planes, hue_turn turn);

    /* Grey stays grey. */
    void (*shift_hsv)(const colour_planes *planes, hsv_shift shift);

    /* Multiplies the lightnesses of HLS that are below a level by a gain from 0 to 256. */
    void (*bleach)(const colour_planes *planes, int32_t below, float gain);

    void (*to_lab)(const lab_tables *tables, const colour_planes *from, const colour_planes *to);
    void (*from_lab)(const lab_tables *tables, const colour_planes *planes);

    void (*map_between_tiles)(const tile_row *row, uint8_t *levels);
} colour_kernels;

/* For numbers from 0 to 2^23, beside which a float has no fraction. Unlike lrintf, it vectorises.
 */
ALWAYS_INLINE int32_t round_to_even(float number) {
    const float shifted = number + 0x1p23F;
    int32_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    return bits & ((1 << 23) - 1);
}

/* clang-format off */
#define COLOUR_FAMILIES(X, level) \
    X(levels, level) \
    X(planes, level) \
    X(hsv, level) \
    X(lab, level)
/* clang-format on */

#endif
