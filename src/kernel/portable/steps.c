/* Builds the lanes' tables. Most photos have codes of their own, so this runs for each image. */
#include "kernel/kernels.h"

/* Steps are built as 64-bit numbers, which fill and add as vectors. */
enum { MASK_SHIFT = 8, ADVANCE_SHIFT = 16, VALUE_SHIFT = 32, BIAS_SHIFT = 48 };
_Static_assert(offsetof(lane_step, advance) * 8 == ADVANCE_SHIFT, "the shifts follow the struct");
_Static_assert(offsetof(lane_step, bias) * 8 == BIAS_SHIFT, "the shifts follow the struct");
typedef uint64_t __attribute__((may_alias)) packed_step;

/* A word of the code, with one sign: all that a step must see of a symbol. */
typedef struct prefix {
    uint64_t step;
    int32_t word;
    int32_t length;
} prefix;

/* In the order of their words. */
typedef struct prefix_list {
    int32_t count;
    prefix items[2 * 256];
} prefix_list;

ALWAYS_INLINE void fill(packed_step *steps, int32_t count, uint64_t step) {
    for (int32_t index = 0; index < count; index++) {
        steps[index] = step;
    }
}

static uint64_t slow_step(int32_t set, int32_t shortest) {
    return (uint64_t)shortest | (uint64_t)SLOW_ADVANCE << ADVANCE_SHIFT |
           (uint64_t)set << BIAS_SHIFT;
}

static int32_t bits_of(uint64_t step) {
    return 64 - (uint8_t)step;
}

static int32_t advance_of(uint64_t step) {
    return (uint16_t)(step >> ADVANCE_SHIFT);
}

static void add_symbol(prefix_list *list, uint32_t symbol, int32_t word, int32_t length,
                       int32_t set, bool is_dc) {
    const huffman_symbol meaning = huffman_meaning(symbol, length, is_dc);
    if (length + (meaning.size > 0) > INDEX_BITS || meaning.bits > LONGEST_STEP ||
        huffman_too_wide(meaning, is_dc)) {
        list->items[list->count++] = (prefix){slow_step(set, length), word, length};
        return;
    }
    const uint64_t mask = meaning.advance == BLOCK_SLOTS ? (uint8_t)-BLOCK_SLOTS : UINT8_MAX;
    const uint64_t bias = (uint64_t)((is_dc ? DC_MARK : 0) - (word << meaning.size));
    const uint64_t step = (uint64_t)(64 - meaning.bits) | mask << MASK_SHIFT |
                          (uint64_t)meaning.advance << ADVANCE_SHIFT | bias << BIAS_SHIFT;
    if (meaning.size == 0) {
        list->items[list->count++] = (prefix){step, word, length};
        return;
    }
    const uint64_t negative = step - (((UINT64_C(1) << meaning.size) - 1) << BIAS_SHIFT);
    list->items[list->count++] = (prefix){negative, 2 * word, length + 1};
    list->items[list->count++] = (prefix){step, 2 * word + 1, length + 1};
}

static void list_prefixes(const huffman_code *code, int32_t set, bool is_dc, prefix_list *list) {
    list->count = 0;
    for (int32_t length = 1; length <= INDEX_BITS; length++) {
        const int32_t end = (int32_t)(code->ends[length] >> (LONGEST_CODE - length));
        int32_t word = (int32_t)(code->ends[length - 1] >> (LONGEST_CODE - length));
        for (; word < end; word++) {
            add_symbol(list, code->symbols[word + code->offsets[length]], word, length, set, is_dc);
        }
    }
}

static void fill_singles(const prefix_list *list, int32_t set, packed_step *table) {
    int32_t done = 0;
    for (int32_t index = 0; index < list->count; index++) {
        const int32_t count = TABLE_STEPS >> list->items[index].length;
        fill(table + done, count, list->items[index].step);
        done += count;
    }
    fill(table + done, TABLE_STEPS - done, slow_step(set, INDEX_BITS));
}

/* For each number of bits that a first symbol can leave, the steps that those bits determine, or
 * 0. The table for n bits starts at 2^n. */
static void fill_seconds(const prefix_list *list, packed_step *seconds) {
    fill(seconds, TABLE_STEPS, 0);
    for (int32_t index = 0; index < list->count; index++) {
        const prefix item = list->items[index];
        const int32_t bits = bits_of(item.step);
        if (advance_of(item.step) == SLOW_ADVANCE) {
            continue;
        }
        const int32_t fewest = MAX(item.length, INDEX_BITS + bits - LONGEST_STEP);
        for (int32_t left = fewest; left < INDEX_BITS; left++) {
            const int32_t spare = left - item.length;
            fill(seconds + (1 << left) + (item.word << spare), 1 << spare, item.step);
        }
    }
}

/* `word` is the first symbol's bits, its value's included. */
ALWAYS_INLINE void pair_up(uint64_t first, uint64_t word, const packed_step *restrict seconds,
                           int32_t count, packed_step *restrict steps) {
    const uint64_t value = (uint16_t)(word + (first >> BIAS_SHIFT));
    const uint64_t added = (1 << ADVANCE_SHIFT) + (value << VALUE_SHIFT) - (uint64_t)bits_of(first);
    for (int32_t index = 0; index < count; index++) {
        const uint64_t second = seconds[index];
        const uint64_t both = second + added - (word << BIAS_SHIFT << (-second & 63));
        steps[index] = second ? both : first;
    }
}

/* `steps` holds the singles. */
static void add_pairs(const prefix_list *firsts, const packed_step *seconds, packed_step *steps) {
    for (int32_t index = 0; index < firsts->count; index++) {
        const prefix first = firsts->items[index];
        const int32_t bits = bits_of(first.step);
        const int32_t left = INDEX_BITS - bits;
        if (advance_of(first.step) != 1 || left < 2) {
            continue;
        }
        const int32_t end = (first.word + 1) << (bits - first.length);
        for (int32_t word = first.word << (bits - first.length); word < end; word++) {
            pair_up(first.step, (uint64_t)word, seconds + (1 << left), 1 << left,
                    steps + (word << left));
        }
    }
}

static void build_steps(lanes *self, int32_t set, bool pairs) {
    packed_step *const dc = (packed_step *)&self->steps[lanes_table(set, TABLE_DC)];
    packed_step *const paired = (packed_step *)&self->steps[lanes_table(set, TABLE_AC_PAIRS)];
    packed_step *const singles = (packed_step *)&self->steps[lanes_table(set, TABLE_AC_SINGLES)];
    prefix_list dc_prefixes;
    prefix_list ac_prefixes;
    list_prefixes(&self->codes[set][0], set, true, &dc_prefixes);
    list_prefixes(&self->codes[set][1], set, false, &ac_prefixes);
    fill_singles(&dc_prefixes, set, dc);
    fill_singles(&ac_prefixes, set, singles);
    if (pairs) {
        _Alignas(CACHE_LINE) packed_step seconds[TABLE_STEPS];
        memcpy(paired, singles, TABLE_STEPS * sizeof *paired);
        fill_seconds(&ac_prefixes, seconds);
        add_pairs(&dc_prefixes, seconds, dc);
        add_pairs(&ac_prefixes, seconds, paired);
    }
}

void LEVEL_NAME(steps_init)(kernels *table) {
    table->lanes_build = build_steps;
}
