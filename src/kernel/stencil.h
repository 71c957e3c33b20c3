/* Kernels that make each pixel from its neighbours. The rules of kernels.h hold, except that they
 * work on lines of items in our own scratch memory, whatever the channels: see ROW_ROUNDING. */
#ifndef STOKER_KERNEL_STENCIL_H
#define STOKER_KERNEL_STENCIL_H

#include "base/image.h"
#include "kernel/blocks.h"

enum {
    /* A "fine" item is a level in 16 bits, with this many after the point: two can be added. */
    FINE_BITS = 6,
    FRACTION_BITS = 15,
    /* A mask at its full strength. As a fraction it is a quarter, so that two can be added. */
    EDGE_MARK = 1 << (FRACTION_BITS - 2),
    /* So many levels add up in 16 bits. */
    MOST_GROUP_TAPS = 128,
    LARGEST_MEDIAN_NETWORK = 7,
    RANK_LEVELS = 256,
};

/* Neighbouring taps of a convolution that have one weight, and so share a multiplication. */
typedef struct weight_group {
    int32_t count;
    float weight;
} weight_group;

/* For uint8 the weights are whole numbers of 16 bits, and the sum is shifted right. */
typedef struct weight_groups {
    const weight_group *groups;
    int32_t count; /* even; a group may be empty */
    int32_t shift; /* from 1 to 22 */
} weight_groups;

/* How to divide each coefficient of a block, row after row, by its step. */
typedef struct divisors {
    _Alignas(CACHE_LINE) int16_t halves[BLOCK_SLOTS];
    int16_t reciprocals[BLOCK_SLOTS]; /* fractions, by which to multiply in turn */
    int16_t scales[BLOCK_SLOTS];
} divisors;

typedef struct stencil_kernels {
    /* Levels, shifted left, in 16 bits. It touches exactly `count` items. */
    void (*widen)(const uint8_t *from, size_t count, int32_t shift, int16_t *to);

    /* Mix 2 * radius + 1 lines of fine items, to fine items and to levels. Each fraction in
     * `weights` is for the sum of the two lines at its distance from the middle one, so the first
     * is halved. */
    void (*fold)(const void *const *lines, const int16_t *weights, int32_t radius, size_t count,
                 int16_t *to);
    void (*fold_to_levels)(const void *const *lines, const int16_t *weights, int32_t radius,
                           size_t count, uint8_t *to);

    void (*fold_floats)(const void *const *lines, const float *weights, int32_t radius,
                        size_t count, float *to);

    /* Moves the sums of a box's columns, which are unsigned, down a row. It touches exactly `count`
     * items. */
    void (*slide)(const uint8_t *entering, const uint8_t *leaving, size_t count, int16_t *sums);

    /* The means of `side` such columns at a time, in a time that does not grow with it. It may
     * touch three items past the last column's sums, and in `totals` a pixel's more than that. */
    void (*box_means)(const uint16_t *sums, size_t channels, int32_t side, size_t width,
                      uint32_t *totals, uint8_t *to);

    /* Each tap is a line of 16-bit items, whose sum over a group fits too. */
    void (*convolve)(const void *const *taps, const weight_groups *weights, size_t count,
                     uint8_t *to);

    /* Pillow's blend, in place: from `own` to `filtered`, or the other way if `backwards`. The
     * factor is within 256 of 0. */
    void (*blend)(const int16_t *own, float factor, bool backwards, size_t count,
                  uint8_t *filtered);

    /* From fine items: what adding a fraction of the difference would change, and EDGE_MARK where
     * the difference is over the threshold. */
    void (*find_edges)(const int16_t *own, const int16_t *blurred, int16_t fraction,
                       int16_t threshold, size_t count, int16_t *changes, int16_t *marks);
    void (*raise_edges)(const int16_t *own, const int16_t *changes, const int16_t *marks,
                        size_t count, uint8_t *to);

    /* A median of odd `size` up to LARGEST_MEDIAN_NETWORK. The first sorts the levels of `size`
     * neighbouring pixels, into `size` times as many bytes; the second takes `size` + 1 such lines,
     * and makes two rows. */
    void (*sort_across)(const uint8_t *from, size_t channels, int32_t size, size_t count,
                        uint8_t *sorted);
    void (*select_down)(const void *const *sorted, int32_t size, size_t count, uint8_t *upper,
                        uint8_t *lower);

    /* A median of any size. A column has RANK_LEVELS counts: of its items at or below each level.
     * The first moves `count` columns down a row; with no `leaving`, they only grow. The second
     * makes one channel of `width` pixels. Both touch exactly so many. */
    void (*rank_columns)(const uint8_t *entering, const uint8_t *leaving, size_t count,
                         uint8_t *columns);
    void (*rank_windows)(const uint8_t *columns, size_t channels, int32_t size, size_t width,
                         uint8_t *to);

    /* libjpeg's colour conversion, from planes to planes. */
    void (*rgb_to_ycbcr)(const uint8_t *const rgb[3], size_t count, uint8_t *const ycbcr[3]);

    /* libjpeg's means of two by two samples; `count` of them. */
    void (*downsample)(const uint8_t *upper, const uint8_t *lower, size_t count, uint8_t *to);

    /* Turns eight rows of `count` samples into quantised blocks in zigzag order, for idct. */
    void (*fdct)(const uint8_t *from, ptrdiff_t stride, size_t count, const divisors *steps,
                 int16_t *blocks);
} stencil_kernels;

/* The plain loops, for rows that are shorter than a vector. */
void widen_c(const uint8_t *from, size_t count, int32_t shift, int16_t *to);
void slide_c(const uint8_t *entering, const uint8_t *leaving, size_t count, int16_t *sums);

/* libjpeg's YCbCr in 16-bit fixed point, from green less red and from green less blue. Luma adds
 * green, and chroma 128. */
static const int16_t ycbcr_weights[3][2] = {{-19595, -7471}, {11059, -32768}, {-32768, 5329}};
enum { YCBCR_BITS = 16, LUMA_BIAS = 1 << 15, CHROMA_BIAS = (128 << 16) + (1 << 15) - 1 };

/* libjpeg's accurate forward DCT has the transposed matrices of its inverse. Rows come first, and
 * the coefficients are 8 times too large. */
enum { FDCT_FIRST_SHIFT = 11, FDCT_SECOND_SHIFT = 15 };

/* clang-format off */
#define STENCIL_FAMILIES(X, level) \
    X(stencil, level) \
    X(blur, level) \
    X(median, level)
/* clang-format on */

#endif
