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
                                                    uint64_t index) {
    const lane_step *const step = &self->steps[index];
    const uint64_t before = at.slot - SLOW_ADVANCE;
    const bool is_dc = before % BLOCK_SLOTS == 0;
    const huffman_code *const code = &self->codes[step->bias][!is_dc];
    const uint64_t window = refill(self, lane, at.window);
    int32_t length = step->shift;
#pragma GCC unroll 16
    for (int longer = INDEX_BITS; longer < LONGEST_CODE; longer++) {
        length += window >> 48 >= code->ends[longer];
    }
    const huffman_symbol symbol = huffman_read(code, window, length, is_dc);
    if (symbol.bits == 0 || huffman_too_wide(symbol, is_dc)) {
        return (cursor){window, LANE_END + 2};
    }
    const uint64_t slot = before + (uint64_t)symbol.advance;
    self->coefficients[lane][slot - 1] = (int16_t)(symbol.value + (is_dc ? DC_MARK : 0));
    return (cursor){refill(self, lane, window << symbol.bits),
                    symbol.advance == BLOCK_SLOTS ? slot / BLOCK_SLOTS * BLOCK_SLOTS : slot};
}

/* Sanitizers cannot see into assembly. */
#if defined(__BMI2__) && defined(__GCC_ASM_FLAG_OUTPUTS__) && !defined(STOKER_SANITIZED)
#include "kernel/x86/lane_step.h"
#else
ALWAYS_INLINE cursor take_step(lanes *self, int lane, int tables, cursor at, bool refills) {
    const uint64_t index = self->table_of_slot[tables][at.slot] + (at.window >> (64 - INDEX_BITS));
    const lane_step step = self->steps[index];
    if (refills) {
        at.window = refill(self, lane, at.window);
    }
    self->coefficients[lane][at.slot] = step.first_value;
    at.slot += step.advance;
    if (__builtin_expect(step.advance == SLOW_ADVANCE, 0)) {
        return step_slowly(self, lane, at, index);
    }
    self->coefficients[lane][at.slot - 1] =
        (int16_t)((at.window >> (step.shift & 63)) + (uint64_t)step.bias);
    return (cursor){at.window << (-step.shift & 63), at.slot & (uint64_t)(int64_t)step.slot_mask};
}
#endif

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
                cursors[lane] =
                    take_step(self, lane, one_image ? 0 : lane, cursors[lane], turn == 0);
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
        const uint32_t taken = (uint32_t)__builtin_ctzll(cursors[lane].window);
        self->bytes[lane] += taken / 8;
        self->bit[lane] = taken % 8;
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
