/* A JPEG's headers, as far as our own decoder needs them. */
#ifndef STOKER_CODEC_JPEG_FRAME_H
#define STOKER_CODEC_JPEG_FRAME_H

#include "stoker.h"

enum { MOST_COMPONENTS = 3, BLOCK_SIDE = 8 };

/* Markers. */
enum {
    BASELINE_FRAME = 0xc0,
    EXTENDED_FRAME = 0xc1,
    HUFFMAN_TABLES = 0xc4,
    FIRST_RESTART = 0xd0,
    START_OF_IMAGE = 0xd8,
    END_OF_IMAGE = 0xd9,
    START_OF_SCAN = 0xda,
    QUANTIZERS = 0xdb,
    RESTART_INTERVAL = 0xdd,
    APP0 = 0xe0,
    APP1 = 0xe1,
    APP14 = 0xee,
    APP15 = 0xef,
    COMMENT = 0xfe,
};

/* Everything points into the file. */
typedef struct frame_component {
    const uint8_t *quantizers; /* 64, in zigzag order */
    bool wide_quantizers;      /* they are big-endian 16-bit numbers, not bytes */
    stoker_bytes dc_code;      /* 16 counts of codes by length, then the symbols */
    stoker_bytes ac_code;
} frame_component;

typedef struct frame {
    int orientation;
    stoker_bytes scan; /* from the first scan's first byte to the end of the file */

    /* One Huffman-coded scan of 8-bit grey, or of YCbCr at 4:4:4, 4:2:2 or 4:2:0, behind headers
     * with nothing odd in them. Only then is the rest set. */
    bool regular;
    int32_t width;
    int32_t height;
    int32_t component_count;
    frame_component components[MOST_COMPONENTS];
    int32_t luma_across; /* blocks an MCU */
    int32_t luma_down;
    int32_t mcu_columns;
    int32_t mcu_rows;
    int32_t restart_interval; /* in MCUs; 0 if there are no restart markers */
} frame;

void frame_parse(stoker_bytes file, frame *parsed);

static inline int32_t frame_mcus(const frame *self) {
    return self->mcu_columns * self->mcu_rows;
}

static inline int32_t frame_mcu_blocks(const frame *self) {
    return self->luma_across * self->luma_down + self->component_count - 1;
}

/* The component of an MCU's block. */
static inline int32_t frame_block_component(const frame *self, int32_t block) {
    const int32_t past_luma = block - self->luma_across * self->luma_down;
    return past_luma < 0 ? 0 : past_luma + 1;
}

#endif
