/* The loop of the Huffman lanes. */
#include "kernel/kernels.h"

/* A lane in registers. Below the unread bits of `window` lies a single one, so its trailing zeros
 * count the bits taken from the lane's `bytes`. */
typedef struct cursor {
    uint64_t window;
    uint64_t slot;
} cursor;

ALWAYS_INLINE uint64_t window_at(const uint8_t *bytes, uint64_t bit) {
    return (__builtin_bswap64(load_le64(bytes)) | 1) << bit;
}

ALWAYS_INLINE uint64_t refill(lanes *self, int lane, uint64_t window) {
    const uint64_t taken = (uint64_t)__builtin_ctzll(window);
    const uint8_t *const bytes = self->bytes[lane] + taken / 8;
    self->bytes[lane] = bytes;
    return window_at(bytes, taken % 8);
}

/* A symbol that its table does not hold. One that is not valid stops the lane past its end. */
__attribute__((noinline)) static cursor step_slowly(lanes *self, int lane, cursor at,
                                                    const lane_step *step) {
    const bool is_dc = at.slot % BLOCK_SLOTS == 0;
    const huffman_code *const code = &self->codes[step->first_value][!is_dc];
    const uint64_t window = refill(self, lane, at.window);
    int32_t length = step->bias;
    for (int longer = INDEX_BITS; longer < LONGEST_CODE; longer++) {
        length += window >> 48 >= code->ends[longer];
    }
    const huffman_symbol symbol = huffman_read(code, window, length, is_dc);
    if (symbol.bits == 0 || huffman_too_wide(symbol, is_dc)) {
        return (cursor){window, LANE_END + 2};
    }
    const uint64_t slot = at.slot + (uint64_t)symbol.advance;
    self->coefficients[lane][slot - 1] = (int16_t)(symbol.value + (is_dc ? DC_MARK : 0));
    return (cursor){refill(self, lane, window << symbol.bits),
                    symbol.advance == BLOCK_SLOTS ? slot / BLOCK_SLOTS * BLOCK_SLOTS : slot};
}

ALWAYS_INLINE cursor take_step(lanes *self, int lane, cursor at, bool one_image) {
    const uint64_t table = self->table_of_slot[one_image ? 0 : lane][at.slot];
    const lane_step *const step = &self->steps[table + (at.window >> (64 - INDEX_BITS))];
    const uint64_t advance = step->advance;
    if (__builtin_expect(advance == 0, 0)) {
        return step_slowly(self, lane, at, step);
    }
    const uint64_t bits = step->bits;
    const uint64_t mask = (uint64_t)(int64_t)step->slot_mask;
    const int16_t value = (int16_t)((at.window >> (-bits & 63)) + (uint64_t)step->bias);
    int16_t *const coefficients = self->coefficients[lane];
    coefficients[at.slot + step->first_slot] = step->first_value;
    coefficients[at.slot + advance - 1] = value;
    return (cursor){at.window << bits, (at.slot + advance) & mask};
}

ALWAYS_INLINE void run(lanes *self, bool one_image) {
    cursor cursors[LANE_COUNT];
#pragma GCC unroll 8
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        cursors[lane] = (cursor){window_at(self->bytes[lane], self->bit[lane]), self->slot[lane]};
    }
    for (uint64_t slots = 0; !(slots & LANE_END);) {
#pragma GCC unroll 8
        for (int turn = 0; turn < STEPS_A_REFILL; turn++) {
#pragma GCC unroll 8
            for (int lane = 0; lane < LANE_COUNT; lane++) {
                cursors[lane] = take_step(self, lane, cursors[lane], one_image);
                if (turn == STEPS_A_REFILL - 1) {
                    cursors[lane].window = refill(self, lane, cursors[lane].window);
                }
            }
        }
        slots = 0;
#pragma GCC unroll 8
        for (int lane = 0; lane < LANE_COUNT; lane++) {
            slots |= cursors[lane].slot;
        }
    }
#pragma GCC unroll 8
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        self->bit[lane] = (uint32_t)__builtin_ctzll(cursors[lane].window);
        self->slot[lane] = (uint32_t)cursors[lane].slot;
    }
}

static void run_in_one_image(lanes *self) {
    run(self, true);
}

static void run_in_many_images(lanes *self) {
    run(self, false);
}

void LEVEL_NAME(lanes_init)(kernels *table) {
    table->lanes_run_one = run_in_one_image;
    table->lanes_run_many = run_in_many_images;
}
