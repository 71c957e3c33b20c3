/* A worker's Huffman lanes, with the tables that they have built and the chunks that they are in.
 *
 * A chunk is as many MCUs as a lane decodes between two stops. */
#ifndef STOKER_CODEC_JPEG_CREW_H
#define STOKER_CODEC_JPEG_CREW_H

#include "codec/jpeg/scan.h"
#include "kernel/kernels.h"

enum { LONGEST_CODE_SEGMENT = LONGEST_CODE + 256 };

/* What a set of tables was built from. */
typedef struct set_origin {
    uint8_t codes[2][LONGEST_CODE_SEGMENT];
    size_t sizes[2]; /* 0 while there is no set */
    bool paired;
    uint64_t last_use;
} set_origin;

typedef struct lane_work {
    scan *image; /* NULL while the lane is parked */
    int32_t sets[2];
    int32_t mcu;        /* the first of the chunk */
    int32_t chunk_mcus; /* how many it has */
    int32_t predictors[MOST_COMPONENTS];
} lane_work;

typedef struct crew {
    lanes state;
    set_origin origins[CODE_SETS];
    uint64_t uses;
    lane_work work[LANE_COUNT];
} crew;

/* With every lane parked. NULL if memory is short; free() frees it. */
crew *crew_create(void);

/* Gives a lane the image's tables. False if libjpeg would refuse its codes. */
bool crew_load_tables(crew *self, int lane, scan *image);

/* Puts a lane at an entry point of an unstuffed image, whose position lies within its stream. */
void crew_enter(crew *self, int lane, scan *image, int32_t mcu, entry_point entry);

void crew_park(crew *self, int lane);

/* Parks every lane and clears its blocks, as new work expects to find them. */
void crew_dismiss(crew *self);

/* The bit that the lane will read next. */
static inline uint64_t crew_position(const crew *self, int lane) {
    const uint8_t *const stream = self->work[lane].image->stream;
    return (uint64_t)(self->state.bytes[lane] - stream) * 8 + self->state.bit[lane];
}

/* If a restart interval begins at the lane's MCU, passes the last one's padding and says which. */
int32_t crew_restart(crew *self, int lane);

/* Sets the lane off on a chunk that ends no later than MCU `end`, or than the next restart. */
void crew_start_chunk(crew *self, int lane, int32_t end);

static inline bool crew_stopped(const crew *self, int lane) {
    return self->state.slot[lane] >= LANE_END;
}

/* The chunk's coefficients. */
static inline int16_t *crew_blocks(crew *self, int lane) {
    const lane_work *const work = &self->work[lane];
    const int32_t blocks = work->chunk_mcus * frame_mcu_blocks(&work->image->header);
    return &self->state.coefficients[lane][LANE_END - blocks * BLOCK_SLOTS];
}

/* Turns a stopped lane's DC differences into values, and moves it on by the chunk. False if the
 * chunk did not decode cleanly, or read past the stream. */
bool crew_finish_chunk(crew *self, int lane);

#endif
