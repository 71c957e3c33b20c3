/* From a JPEG's blocks of coefficients to pixels, in libjpeg's arithmetic. */
#ifndef STOKER_KERNEL_BLOCKS_H
#define STOKER_KERNEL_BLOCKS_H

#include "base/numbers.h"
#include "kernel/huffman.h"

enum { MOST_MCU_BLOCKS = 6 };

/* The zigzag slot of each row and column. */
extern const uint8_t zigzag_slots[8][8];

typedef struct quantizers {
    _Alignas(CACHE_LINE) int16_t zigzag[BLOCK_SLOTS];
    int16_t arranged[BLOCK_SLOTS]; /* as the level's arrange_quantizers laid them out */
} quantizers;

/* Where one of an MCU's blocks goes, and the same block of each later MCU. Where an MCU is two
 * blocks wide, the right one follows the left, beside it and with the same quantizers. */
typedef struct block_place {
    const quantizers *steps;
    uint8_t *corner;
    ptrdiff_t stride;
    ptrdiff_t mcu_step;
} block_place;

/* libjpeg's accurate inverse DCT, multiplied out. Along one axis, with `even` the product of row i
 * of the first matrix and inputs 0, 2, 4, 6, and `odd` that of the second and inputs 1, 3, 5, 7,
 * output i is even + odd and output 7 - i is even - odd.
 *
 * Columns come first. Where odd files overflow, every level does the same: dequantising wraps to
 * 16 bits, sums wrap to 32 bits, and each pass saturates its results. */
static const int16_t idct_even[4][4] = {{8192, 10703, 8192, 4433},
                                        {8192, 4433, -8192, -10704},
                                        {8192, -4433, -8192, 10704},
                                        {8192, -10703, 8192, -4433}};
static const int16_t idct_odd[4][4] = {{11363, 9633, 6437, 2260},
                                       {9633, -2259, -11362, -6436},
                                       {6437, -11362, 2261, 9633},
                                       {2260, -6436, 9633, -11363}};
enum {
    IDCT_FIRST_SHIFT = 11,
    IDCT_FIRST_BIAS = 1 << (IDCT_FIRST_SHIFT - 1),
    IDCT_SECOND_SHIFT = 18,
    IDCT_SECOND_BIAS = (1 << (IDCT_SECOND_SHIFT - 1)) + (128 << IDCT_SECOND_SHIFT),
};

/* libjpeg's YCbCr, with chroma centred on 0, in 16-bit fixed point and rounded. */
enum { RED_FROM_CR = 91881, GREEN_FROM_CB = -22554, GREEN_FROM_CR = -46802, BLUE_FROM_CB = 116130 };

/* For all 256 values, chroma + ((chroma * this + 2^14) >> 15) is the same as the above. */
enum { RED_FRACTION = 13175, BLUE_FRACTION = 25297 };

/* Rows here are our own scratch memory: a kernel may work on to the next multiple of this many
 * items, reading and writing. */
enum { ROW_ROUNDING = 64 };

/* How far unstuffing may write past its output. */
enum { UNSTUFF_SLACK = 64 };

typedef struct unstuffed {
    size_t read;
    size_t written;
} unstuffed;

#endif
