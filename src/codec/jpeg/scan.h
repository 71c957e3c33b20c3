/* A regular JPEG's scan, and the points at which it can be entered. */
#ifndef STOKER_CODEC_JPEG_SCAN_H
#define STOKER_CODEC_JPEG_SCAN_H

#include "base/arena.h"
#include "codec/jpeg/frame.h"

/* All that decoding needs to start at an MCU: a bit position in the unstuffed stream, and above it
 * the three DC predictors. */
typedef uint64_t entry_point;

enum { POSITION_BITS = 28, PREDICTOR_BITS = 12, LARGEST_SCAN = (1 << POSITION_BITS) / 8 - 1 };

/* A stored record's other bytes: its slot in the table, its owner and its checksum. */
enum { RECORD_OVERHEAD = 24 };

typedef enum scan_state {
    SCAN_UNSURVEYED,
    SCAN_READY,     /* it is sound to its end, and its entry points are known */
    SCAN_DAMAGED,   /* `damage` says how */
    SCAN_IRREGULAR, /* libjpeg-turbo must decide */
} scan_state;

typedef struct scan {
    frame header;
    scan_state state;
    const char *damage;

    /* Entry point i is at MCU i * spacing, in raster order. */
    int32_t spacing;
    int32_t entry_count;
    entry_point *entries;
    bool worth_storing;

    /* Set by scan_unstuff. */
    const uint8_t *stream;
    size_t stream_size;
    const uint32_t *restarts; /* where each restart interval but the first begins, in bytes */
    size_t restart_count;
} scan;

/* Parses the headers and spaces the entry points. NULL if memory is short. */
scan *scan_create(stoker_bytes file, uint64_t max_pixels, arena *memory);

/* Removes the stuffing and the restart markers, once. False if memory is short. */
bool scan_unstuff(scan *self, arena *memory);

/* False if a predictor is beyond what 8-bit pixels can give. */
bool entry_point_pack(uint64_t position, const int32_t predictors[MOST_COMPONENTS],
                      entry_point *packed);

static inline uint64_t entry_point_position(entry_point packed) {
    return packed & ((UINT64_C(1) << POSITION_BITS) - 1);
}

static inline int32_t entry_point_predictor(entry_point packed, int component) {
    const int above = 64 - POSITION_BITS - (component + 1) * PREDICTOR_BITS;
    return (int32_t)((int64_t)(packed << above) >> (64 - PREDICTOR_BITS));
}

#endif
