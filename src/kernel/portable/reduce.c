/* Scaled decoding: a smaller inverse DCT of each block's lowest frequencies. */
#include "kernel/kernels.h"

/* Sums wrap, as in the full transform. */
typedef uint32_t quad __attribute__((vector_size(16)));
typedef int32_t signed_quad __attribute__((vector_size(16)));
typedef uint8_t four_bytes __attribute__((vector_size(4)));

/* sqrt(2) cos(pi / 8) and sqrt(2) cos(3 pi / 8), in the full transform's fixed point. */
enum { UNIT = 8192, NEAR = 10703, FAR = 4433 };

ALWAYS_INLINE uint8_t to_level(int32_t eighths) {
    const int32_t level = ((eighths + 4) >> 3) + 128;
    return (uint8_t)CLAMP(level, 0, 255);
}

ALWAYS_INLINE int32_t coefficient(const int16_t *block, const quantizers *steps, int slot) {
    return (int16_t)(block[slot] * steps->zigzag[slot]);
}

ALWAYS_INLINE void pass_of_four(quad rows[4], uint32_t bias, int shift) {
    const quad even[2] = {(rows[0] + rows[2]) * UNIT + bias, (rows[0] - rows[2]) * UNIT + bias};
    const quad odd[2] = {rows[1] * NEAR + rows[3] * FAR, rows[1] * FAR - rows[3] * NEAR};
    for (int output = 0; output < 2; output++) {
        rows[output] = (quad)((signed_quad)(even[output] + odd[output]) >> shift);
        rows[3 - output] = (quad)((signed_quad)(even[output] - odd[output]) >> shift);
    }
}

ALWAYS_INLINE void transpose(quad rows[4]) {
    const quad given[4] = {rows[0], rows[1], rows[2], rows[3]};
    for (int row = 0; row < 4; row++) {
        rows[row] = (quad){given[0][row], given[1][row], given[2][row], given[3][row]};
    }
}

ALWAYS_INLINE void reduce_to_four(const int16_t *block, const quantizers *steps, uint8_t *corner,
                                  ptrdiff_t stride) {
    static const uint8_t columns[4][4] = {
        {0, 2, 3, 9}, {1, 4, 8, 11}, {5, 7, 12, 18}, {6, 13, 17, 24}};
    int16_t scaled[BLOCK_SLOTS / 2];
    for (int slot = 0; slot < BLOCK_SLOTS / 2; slot++) {
        scaled[slot] = (int16_t)coefficient(block, steps, slot);
    }
    quad rows[4];
    for (int index = 0; index < 4; index++) {
        const uint8_t *const slots = columns[index];
        rows[index] = (quad)(signed_quad){scaled[slots[0]], scaled[slots[1]], scaled[slots[2]],
                                          scaled[slots[3]]};
    }
    pass_of_four(rows, IDCT_FIRST_BIAS, IDCT_FIRST_SHIFT);
    transpose(rows);
    pass_of_four(rows, IDCT_SECOND_BIAS, IDCT_SECOND_SHIFT);
    for (int row = 0; row < 4; row++) {
        const signed_quad levels = (signed_quad)rows[row];
        const signed_quad clamped = (levels & (levels > 0)) | (levels > 255);
        const four_bytes packed = __builtin_convertvector(clamped, four_bytes);
        memcpy(corner + row * stride, &packed, sizeof packed);
    }
}

ALWAYS_INLINE void reduce_to_two(const int16_t *block, const quantizers *steps, uint8_t *corner,
                                 ptrdiff_t stride) {
    const int32_t level = coefficient(block, steps, 0);
    const int32_t across = coefficient(block, steps, 1);
    const int32_t down = coefficient(block, steps, 2);
    const int32_t both = coefficient(block, steps, 4);
    corner[0] = to_level(level + down + (across + both));
    corner[1] = to_level(level + down - (across + both));
    corner[stride] = to_level(level - down + (across - both));
    corner[stride + 1] = to_level(level - down - (across - both));
}

ALWAYS_INLINE void reduce_all(int16_t *blocks, int32_t mcus, const block_place *places,
                              int32_t mcu_blocks, int32_t side) {
    for (int32_t index = 0; index < mcu_blocks; index++) {
        const block_place place = places[index];
        for (ptrdiff_t mcu = 0; mcu < mcus; mcu++) {
            const int16_t *const block = blocks + (mcu * mcu_blocks + index) * BLOCK_SLOTS;
            uint8_t *const corner = place.corner + mcu * place.mcu_step;
            if (side == 4) {
                reduce_to_four(block, place.steps, corner, place.stride);
            } else if (side == 2) {
                reduce_to_two(block, place.steps, corner, place.stride);
            } else {
                *corner = to_level(coefficient(block, place.steps, 0));
            }
        }
    }
}

static void idct_reduced(int16_t *blocks, int32_t mcus, const block_place *places,
                         int32_t mcu_blocks, int32_t side) {
    if (side == 4) {
        reduce_all(blocks, mcus, places, mcu_blocks, 4);
    } else if (side == 2) {
        reduce_all(blocks, mcus, places, mcu_blocks, 2);
    } else {
        reduce_all(blocks, mcus, places, mcu_blocks, 1);
    }
    memset(blocks, 0, (size_t)mcus * (size_t)mcu_blocks * BLOCK_SLOTS * sizeof *blocks);
}

void LEVEL_NAME(reduce_init)(kernels *table) {
    table->idct_reduced = idct_reduced;
}
