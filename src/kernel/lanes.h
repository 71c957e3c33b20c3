/* Several Huffman streams decoded at once.
 *
 * One stream is a chain of dependent loads, which leaves most of a core idle. Here each lane takes
 * a step in turn, and a step has no branch but for the rare long code: it looks the next bits up,
 * stores one or two coefficients, and moves a slot counter, which picks the next step's table. */
#ifndef STOKER_KERNEL_LANES_H
#define STOKER_KERNEL_LANES_H

#include "base/numbers.h"
#include "kernel/huffman.h"

enum {
    /* More lanes, or wider tables, gain nothing: together they already fill the first-level cache.
     */
    LANE_COUNT = 4,
    INDEX_BITS = 10,
    STEPS_A_REFILL = 3,
    TABLE_STEPS = 1 << INDEX_BITS,
    /* A refill gives 56 bits, and the next index is taken from them while the next refill loads. */
    LONGEST_STEP = (56 - INDEX_BITS) / STEPS_A_REFILL,

    /* A lane's blocks end at LANE_END, a power of two, so that one test sees any lane get there.
     * The slots from there on, and those of block 0, have the table that stands still. */
    LANE_END = 2048,
    LANE_BLOCKS = LANE_END / BLOCK_SLOTS - 1,
    LANE_SLOTS = LANE_END + 2 * BLOCK_SLOTS,
    PARKED_SLOT = 0,

    /* The most that a lane reads between two stops. */
    LANE_PADDING = LANE_END * LONGEST_SYMBOL / 8 + 64,

    /* Added to each DC difference. No AC value is near it, so a block whose first slot lacks it
     * was entered by a run that overshot the block before. */
    DC_MARK = 0x4000,

    /* As a step's advance, it sends the step to the slow path. */
    SLOW_ADVANCE = 0x8000,
};

/* What to do on seeing INDEX_BITS bits. They hold a word and its value's sign, which is enough to
 * turn the value's bits into the value with one addition. Before those may come a whole symbol for
 * the lane's very next slot, unless that is the last of its block.
 *
 * For the slow path, `shift` is the shortest that the word can be, and `bias` its set of codes. */
typedef struct lane_step {
    uint8_t shift;       /* 64 less the step's bits */
    int8_t slot_mask;    /* rounds the counter down to a block after an end of block */
    uint16_t advance;    /* of the counter */
    int16_t first_value; /* of the whole symbol, or 0 */
    int16_t bias;        /* turns the step's bits into the last symbol's value */
} lane_step;

/* A lane at an even slot stays there, and stores only to that slot. */
#define STEP_STANDING_STILL ((lane_step){.shift = 64, .slot_mask = ~1, .advance = 1})

/* A DC code and an AC code, as tables. */
enum { TABLE_DC, TABLE_AC_PAIRS, TABLE_AC_SINGLES, TABLES_A_SET };

/* Each lane may be in another image, which has a set for luma and one for chroma. */
enum { CODE_SETS = 2 * LANE_COUNT };

typedef struct lanes {
    _Alignas(CACHE_LINE) int16_t coefficients[LANE_COUNT][LANE_SLOTS];
    uint16_t table_of_slot[LANE_COUNT][LANE_SLOTS]; /* where it starts in `steps` */
    lane_step steps[(1 + CODE_SETS * TABLES_A_SET) * TABLE_STEPS];
    huffman_code codes[CODE_SETS][2];

    const uint8_t *bytes[LANE_COUNT];
    uint32_t bit[LANE_COUNT]; /* of that byte: below 8 */
    uint32_t slot[LANE_COUNT];
} lanes;

_Static_assert((1 + CODE_SETS * TABLES_A_SET) * TABLE_STEPS <= UINT16_MAX + 1, "tables fit");

/* The table that stands still is the first. */
static inline uint16_t lanes_table(int32_t set, int32_t table) {
    return (uint16_t)((1 + set * TABLES_A_SET + table) * TABLE_STEPS);
}

#endif
