/* What a parcel holds. A device reads this too, so it has offsets from the head, not pointers. */
#ifndef STOKER_ENGINE_PARCEL_H
#define STOKER_ENGINE_PARCEL_H

#include "stoker.h"

/* Of a parcel's start and size, and of each part. */
enum { PARCEL_ALIGNMENT = 64 };

typedef enum parcel_kind {
    PARCEL_FINISHED, /* the value's own bytes */
    PARCEL_LEVELS,   /* dense uint8 pixels */
    PARCEL_JPEG,     /* a plain baseline file, known to be sound */
} parcel_kind;

/* Each output has a record of int32: its first input, how many it has, and `taps` weights. */
typedef struct parcel_axis {
    uint64_t records; /* 0 without a resize */
    int32_t taps;
    int32_t inputs;
    bool mirrored_before;
    bool mirrored_after;
} parcel_axis;

enum { AXIS_FIRST, AXIS_LENGTH, AXIS_WEIGHTS };

/* Finished, interleaved pixels that cover a rectangle. */
typedef struct parcel_patch {
    int32_t left;
    int32_t top;
    int32_t width;
    int32_t height;
    uint64_t pixels;
    uint64_t stride; /* 0 if its rows are alike */
} parcel_patch;

typedef struct parcel_head {
    parcel_kind kind;
    stoker_shape shape; /* of the value */
    int32_t item_size;
    bool planar;
    uint64_t payload; /* the last part */
    uint64_t payload_size;

    uint64_t table; /* 256 uint32 a channel: the bits that each level becomes; 0 if they stay */
    uint64_t patches;
    int32_t patch_count; /* later ones lie on top */

    /* The rest is for a JPEG, of which the axes start from a rectangle. */
    int32_t stored_width;
    int32_t stored_height;
    int32_t left;
    int32_t top;
    bool transposed; /* `across` runs down the stored image */
    parcel_axis across;
    parcel_axis down;
} parcel_head;

#endif
