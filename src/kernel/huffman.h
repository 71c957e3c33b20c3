/* Huffman decoding of sequential JPEG, one symbol at a time.
 *
 * These are functions of plain data, with no library call, so that a GPU kernel can share them.
 * A stream has had its byte stuffing removed, and is followed by padding. */
#ifndef STOKER_KERNEL_HUFFMAN_H
#define STOKER_KERNEL_HUFFMAN_H

#include <stdbool.h>
#include <stdint.h>

enum {
    BLOCK_SLOTS = 64, /* a block's coefficients, in zigzag order */
    LONGEST_CODE = 16,
    WIDEST_DC = 11, /* bits of a value, in an 8-bit JPEG */
    WIDEST_AC = 10,
    LONGEST_SYMBOL = LONGEST_CODE + WIDEST_DC,
    SIXTEEN_ZEROS = 0xf0,
};

/* A canonical code. Its words are compared as the next 16 bits of the stream. */
typedef struct huffman_code {
    uint32_t ends[LONGEST_CODE + 1];   /* by length: the first 16 bits that need a longer word */
    int32_t offsets[LONGEST_CODE + 1]; /* by length: from a word to its place among the symbols */
    uint8_t symbols[256];
} huffman_code;

typedef struct huffman_symbol {
    int32_t bits;    /* of the word and the value together; 0 if there is no such word */
    int32_t advance; /* slots passed, its own included; BLOCK_SLOTS ends the block */
    int32_t value;
    int32_t size; /* bits of the value */
} huffman_symbol;

/* What a symbol means, but for its value. */
static inline huffman_symbol huffman_meaning(uint32_t symbol, int32_t length, bool is_dc) {
    const int32_t size = (int32_t)(is_dc ? symbol : symbol & 15);
    const bool ends_block = !is_dc && size == 0 && symbol != SIXTEEN_ZEROS;
    const int32_t zeros = is_dc ? 0 : (int32_t)(symbol >> 4);
    return (huffman_symbol){length + size, ends_block ? BLOCK_SLOTS : zeros + 1, 0, size};
}

static inline bool huffman_too_wide(huffman_symbol symbol, bool is_dc) {
    return symbol.size > (is_dc ? WIDEST_DC : WIDEST_AC);
}

/* Reads the symbol at the top of `window`, whose word is known to be of this length. */
static inline huffman_symbol huffman_read(const huffman_code *code, uint64_t window, int32_t length,
                                          bool is_dc) {
    if (window >> 48 >= code->ends[LONGEST_CODE]) {
        return (huffman_symbol){0, 0, 0, 0};
    }
    const int32_t word = (int32_t)(window >> (64 - length));
    huffman_symbol symbol =
        huffman_meaning(code->symbols[word + code->offsets[length]], length, is_dc);
    const uint64_t rest = window << length;
    const int32_t raw = (int32_t)(rest >> 32 >> (32 - symbol.size));
    /* A leading zero marks a negative value. */
    symbol.value = raw - ((int32_t)((rest >> 63) - 1) & ((1 << symbol.size) - 1));
    return symbol;
}

typedef enum stretch_verdict {
    STRETCH_DECODED,
    STRETCH_NO_SUCH_CODE,
    STRETCH_PAST_BLOCK, /* a coefficient lies past its block's end */
    STRETCH_UNUSUAL,    /* outside the standard, but not a sign of damage by itself */
} stretch_verdict;

/* The codes of a scan: the first blocks of each MCU are luma, and the rest chroma. */
typedef struct stretch_codes {
    const huffman_code *luma; /* DC, then AC */
    const huffman_code *chroma;
    int32_t luma_blocks;
    int32_t mcu_blocks;
} stretch_codes;

static inline huffman_symbol huffman_next(const huffman_code *code, const uint8_t *stream,
                                          uint64_t position, bool is_dc) {
    uint64_t window = 0;
    for (int byte = 0; byte < 8; byte++) {
        window = window << 8 | stream[position / 8 + (uint64_t)byte];
    }
    window <<= position % 8;
    int32_t length = 1;
    while (length < LONGEST_CODE && window >> 48 >= code->ends[length]) {
        length++;
    }
    return huffman_read(code, window, length, is_dc);
}

/* Decodes whole MCUs from a bit position, which it moves on, into blocks that hold zeros. The DC
 * values stay differences. */
static inline stretch_verdict huffman_decode_stretch(stretch_codes codes, const uint8_t *stream,
                                                     uint64_t *position, int32_t mcus,
                                                     int16_t *blocks) {
    for (int32_t block = 0; block < mcus * codes.mcu_blocks; block++, blocks += BLOCK_SLOTS) {
        const bool is_luma = block % codes.mcu_blocks < codes.luma_blocks;
        const huffman_code *const pair = is_luma ? codes.luma : codes.chroma;
        for (int32_t slot = 0; slot < BLOCK_SLOTS;) {
            const huffman_symbol symbol =
                huffman_next(&pair[slot > 0], stream, *position, slot == 0);
            if (symbol.bits == 0) {
                return STRETCH_NO_SUCH_CODE;
            }
            if (huffman_too_wide(symbol, slot == 0)) {
                return STRETCH_UNUSUAL;
            }
            *position += (uint64_t)symbol.bits;
            slot += symbol.advance;
            if (slot <= BLOCK_SLOTS) {
                blocks[slot - 1] = (int16_t)symbol.value;
            } else if (symbol.advance != BLOCK_SLOTS) {
                return symbol.size ? STRETCH_PAST_BLOCK : STRETCH_UNUSUAL;
            }
        }
    }
    return STRETCH_DECODED;
}

#endif
