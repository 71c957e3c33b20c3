#include "streams.h"

enum { END_OF_BLOCK = 0, MOST_ZEROS = 15, MOST_TRIES = 20 };

/* ---- Codes ---- */

/* Takes as many of the wanted words of each length as fit, and returns their number. No word is all
 * ones, so there is always room for one more of the next length. */
static int32_t set_lengths(huffman_code *code, const int32_t wanted[LONGEST_CODE], int32_t most) {
    int32_t word = 0;
    int32_t symbols = 0;
    code->ends[0] = 0;
    for (int length = 1; length <= LONGEST_CODE; length++, word *= 2) {
        const int32_t room = MIN((1 << length) - 1 - word, most - symbols);
        const int32_t count = MIN(wanted[length - 1], room);
        code->offsets[length] = symbols - word;
        symbols += count;
        word += count;
        code->ends[length] = (uint32_t)word << (LONGEST_CODE - length);
    }
    return symbols;
}

static uint8_t draw_symbol(trial *self, bool is_dc) {
    const int32_t kind = trial_between(self, 0, 15);
    if (is_dc) {
        return (uint8_t)trial_between(self, 0, kind == 0 ? 15 : WIDEST_DC);
    }
    if (kind < 2) {
        return kind == 0 ? SIXTEEN_ZEROS : (uint8_t)trial_between(self, 0, UINT8_MAX);
    }
    const int32_t zeros = trial_size(self, MOST_ZEROS + 1) - 1;
    return (uint8_t)(zeros << 4 | trial_size(self, WIDEST_AC));
}

void code_draw(trial *self, bool is_dc, huffman_code *code) {
    const int32_t shortest = trial_size(self, LONGEST_CODE);
    const int32_t most_a_length = trial_size(self, 64);
    int32_t wanted[LONGEST_CODE] = {0};
    for (int32_t length = shortest; length <= LONGEST_CODE; length++) {
        wanted[length - 1] = trial_between(self, length == shortest, most_a_length);
    }
    const int32_t most = trial_between(self, 0, 1) ? 256 : trial_size(self, 256);
    const int32_t symbols = set_lengths(code, wanted, most);
    for (int32_t index = 0; index < symbols; index++) {
        code->symbols[index] = draw_symbol(self, is_dc);
    }
    code->symbols[trial_size(self, symbols) - 1] = END_OF_BLOCK;
}

void code_make_typical(bool is_dc, huffman_code *code) {
    static const int32_t dc_words[LONGEST_CODE] = {0, 1, 5, 1, 1, 1, 1, 1, 1};
    static const int32_t ac_words[LONGEST_CODE] = {0, 2, 1, 3, 3, 2, 4, 3,
                                                   5, 5, 4, 4, 0, 0, 1, 124};
    enum { END_PLACE = 3 };
    const int32_t symbols = set_lengths(code, is_dc ? dc_words : ac_words, 256);
    int32_t done = 0;
    for (int32_t cost = 1; done < symbols; cost++) {
        for (int32_t zeros = 0; zeros <= (is_dc ? 0 : MOST_ZEROS); zeros++) {
            const int32_t size = is_dc ? cost - 1 : cost - zeros;
            if (is_dc || (size >= 1 && size <= WIDEST_AC)) {
                code->symbols[done++] = (uint8_t)(zeros << 4 | size);
            }
            if (!is_dc && done == END_PLACE) {
                code->symbols[done++] = END_OF_BLOCK;
            }
        }
    }
}

/* ---- Streams ---- */

typedef struct code_word {
    int32_t word;
    int32_t length;
} code_word;

static int32_t words_up_to(const huffman_code *code, int32_t length) {
    return (int32_t)(code->ends[length] >> (LONGEST_CODE - length)) + code->offsets[length];
}

static code_word word_at(const huffman_code *code, int32_t index) {
    int32_t length = 1;
    while (index >= words_up_to(code, length)) {
        length++;
    }
    return (code_word){index - code->offsets[length], length};
}

static int32_t draw_index(trial *self, const huffman_code *code, bool typical) {
    if (!typical && trial_between(self, 0, 2) == 0) {
        return trial_between(self, 0, words_up_to(code, LONGEST_CODE) - 1);
    }
    const int32_t bits = trial_between(self, 0, (int32_t)code->ends[LONGEST_CODE] - 1);
    int32_t length = 1;
    while ((uint32_t)bits >= code->ends[length]) {
        length++;
    }
    return (bits >> (LONGEST_CODE - length)) + code->offsets[length];
}

static bool fits(uint8_t symbol, int32_t slot, bool may_end) {
    const huffman_symbol meaning = huffman_meaning(symbol, 0, slot == 0);
    if (meaning.advance == BLOCK_SLOTS) {
        return may_end;
    }
    return !huffman_too_wide(meaning, slot == 0) && slot + meaning.advance <= BLOCK_SLOTS;
}

static int32_t choose_index(trial *self, const stream_writer *to, const huffman_code *code,
                            int32_t slot, bool may_end) {
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        const int32_t index = draw_index(self, code, to->typical);
        if (fits(code->symbols[index], slot, may_end) ||
            (to->fault_rarity && trial_between(self, 1, to->fault_rarity) == 1)) {
            return index;
        }
    }
    const uint8_t *const end = memchr(code->symbols, END_OF_BLOCK, sizeof code->symbols);
    return (int32_t)(end - code->symbols);
}

static void write_word(stream_writer *to, code_word word) {
    for (int32_t left = word.length - 1; left >= 0; left--, to->position++) {
        const int mask = 0x80 >> to->position % 8;
        uint8_t *const byte = &to->bytes[to->position / 8];
        *byte = (uint8_t)(word.word >> left & 1 ? *byte | mask : *byte & ~mask);
    }
}

/* A value is whatever bits were there. Some blocks are kept from ending early, as their last slots
 * have a table of their own. */
static void write_block(trial *self, stream_writer *to, const huffman_code pair[2]) {
    const bool may_end = to->typical || trial_between(self, 0, 2) > 0;
    for (int32_t slot = 0; slot < BLOCK_SLOTS;) {
        const huffman_code *const code = &pair[slot > 0];
        const int32_t index = choose_index(self, to, code, slot, may_end);
        const huffman_symbol meaning = huffman_meaning(code->symbols[index], 0, slot == 0);
        write_word(to, word_at(code, index));
        to->position += (uint64_t)meaning.size;
        slot += meaning.advance;
    }
}

void stream_write(trial *self, stream_writer *to, stretch_codes codes, int32_t mcus) {
    for (int32_t block = 0; block < mcus * codes.mcu_blocks; block++) {
        const bool is_luma = block % codes.mcu_blocks < codes.luma_blocks;
        write_block(self, to, is_luma ? codes.luma : codes.chroma);
    }
}
