/* Huffman codes, and streams written in them, for the lanes to decode. */
#ifndef STOKER_TESTS_KERNELS_STREAMS_H
#define STOKER_TESTS_KERNELS_STREAMS_H

#include "trial.h"

/* Any canonical code. It may repeat a symbol or have one that is too wide, but a DC code has a
 * usable symbol and an AC code can end a block. */
void code_draw(trial *self, bool is_dc, huffman_code *code);

/* A code whose short words go to short runs and small values, as a photo's do. */
void code_make_typical(bool is_dc, huffman_code *code);

typedef struct stream_writer {
    uint8_t *bytes; /* the bits that are not written stay as they are */
    uint64_t position;
    bool typical;         /* each word is as likely as its length implies; else long ones abound */
    int32_t fault_rarity; /* one in so many symbols that do not fit is let through; 0 for none */
} stream_writer;

/* Writes random blocks, of at most LONGEST_SYMBOL bits a slot unless faults are let through. */
void stream_write(trial *self, stream_writer *to, stretch_codes codes, int32_t mcus);

#endif
