/* JPEG's pixel stages in plain C. */
#include "kernel/kernels.h"

const uint8_t zigzag_slots[8][8] = {
    {0, 1, 5, 6, 14, 15, 27, 28},     {2, 4, 7, 13, 16, 26, 29, 42},
    {3, 8, 12, 17, 25, 30, 41, 43},   {9, 11, 18, 24, 31, 40, 44, 53},
    {10, 19, 23, 32, 39, 45, 52, 54}, {20, 22, 33, 38, 46, 51, 55, 60},
    {21, 34, 37, 47, 50, 56, 59, 61}, {35, 36, 48, 49, 57, 58, 62, 63},
};

unstuffed unstuff_c(const uint8_t *from, size_t size, uint8_t *to) {
    unstuffed done = {0, 0};
    while (done.read < size) {
        const uint8_t *const start = from + done.read;
        const uint8_t *const found = memchr(start, 0xff, size - done.read);
        const size_t plain = found ? (size_t)(found - start) : size - done.read;
        memcpy(to + done.written, start, plain);
        done.read += plain;
        done.written += plain;
        if (done.read + 1 >= size || from[done.read + 1] != 0) {
            break;
        }
        to[done.written++] = 0xff;
        done.read += 2;
    }
    return done;
}

static int16_t saturate(uint32_t sum, int shift) {
    const int32_t value = (int32_t)sum >> shift;
    return (int16_t)CLAMP(value, INT16_MIN, INT16_MAX);
}

/* Transforms the columns, and writes them as rows. */
ALWAYS_INLINE void idct_pass(int16_t from[8][8], int16_t to[8][8], uint32_t bias, int shift) {
    for (size_t output = 0; output < 4; output++) {
        for (size_t column = 0; column < 8; column++) {
            uint32_t even = bias;
            uint32_t odd = 0;
            for (size_t input = 0; input < 4; input++) {
                even += (uint32_t)(from[2 * input][column] * idct_even[output][input]);
                odd += (uint32_t)(from[2 * input + 1][column] * idct_odd[output][input]);
            }
            to[column][output] = saturate(even + odd, shift);
            to[column][7 - output] = saturate(even - odd, shift);
        }
    }
}

static void idct_block(int16_t *block, const quantizers *steps, uint8_t *corner, ptrdiff_t stride) {
    int16_t square[8][8];
    int16_t turned[8][8];
    for (int row = 0; row < 8; row++) {
        for (int column = 0; column < 8; column++) {
            const int slot = zigzag_slots[row][column];
            square[row][column] = (int16_t)(block[slot] * steps->zigzag[slot]);
        }
    }
    memset(block, 0, BLOCK_SLOTS * sizeof *block);
    idct_pass(square, turned, IDCT_FIRST_BIAS, IDCT_FIRST_SHIFT);
    idct_pass(turned, square, IDCT_SECOND_BIAS, IDCT_SECOND_SHIFT);
    for (int row = 0; row < 8; row++) {
        for (int column = 0; column < 8; column++) {
            corner[row * stride + column] = (uint8_t)CLAMP(square[row][column], 0, 255);
        }
    }
}

static void idct(int16_t *blocks, int32_t mcus, const block_place *places, int32_t mcu_blocks) {
    for (int32_t mcu = 0; mcu < mcus; mcu++) {
        for (int32_t index = 0; index < mcu_blocks; index++, blocks += BLOCK_SLOTS) {
            const block_place *const place = &places[index];
            idct_block(blocks, place->steps, place->corner + mcu * place->mcu_step, place->stride);
        }
    }
}

static void arrange_nothing(quantizers *steps) {
    (void)steps;
}

static uint8_t add_chroma(int32_t luma, int32_t scaled) {
    const int32_t level = luma + ((scaled + 0x8000) >> 16);
    return (uint8_t)CLAMP(level, 0, 255);
}

static void ycbcr_to_rgb(const uint8_t *luma, const uint8_t *blue, const uint8_t *red, size_t count,
                         uint8_t *to) {
    for (size_t x = 0; x < count; x++) {
        const int32_t cb = blue[x] - 128;
        const int32_t cr = red[x] - 128;
        to[3 * x] = add_chroma(luma[x], RED_FROM_CR * cr);
        to[3 * x + 1] = add_chroma(luma[x], GREEN_FROM_CB * cb + GREEN_FROM_CR * cr);
        to[3 * x + 2] = add_chroma(luma[x], BLUE_FROM_CB * cb);
    }
}

void blocks_init_c(kernels *table) {
    table->unstuff = unstuff_c;
    table->arrange_quantizers = arrange_nothing;
    table->idct = idct;
    table->ycbcr_to_rgb = ycbcr_to_rgb;
}
