/* Every level compiles the same source for the lanes, so comparing levels would miss its mistakes.
 * Each run, plain C's included, is held against huffman_decode_stretch instead. */
#include "harness.h"

#include "../check.h"
#include "streams.h"

/* What a lane is given to decode. */
typedef struct stretch {
    stretch_codes codes;
    int32_t mcus; /* 0 for a parked lane */
    const uint8_t *stream;
    uint64_t start;
} stretch;

static int32_t first_slot(const stretch *work) {
    return LANE_END - work->mcus * work->codes.mcu_blocks * BLOCK_SLOTS;
}

static void park(lanes *state, int lane) {
    static const uint8_t nothing[8];
    state->bytes[lane] = nothing;
    state->bit[lane] = 0;
    state->slot[lane] = PARKED_SLOT;
}

/* With every lane parked, and random bytes for the tables that are yet to be built. */
static lanes *make_lanes(trial *self) {
    lanes *const state = trial_scratch(self, sizeof *state, _Alignof(lanes));
    memset(state->coefficients, 0, sizeof state->coefficients);
    memset(state->table_of_slot, 0, sizeof state->table_of_slot);
    for (int index = 0; index < TABLE_STEPS; index++) {
        state->steps[index] = STEP_STANDING_STILL;
    }
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        park(state, lane);
    }
    return state;
}

/* A lane has two sets of its own, for luma and chroma. */
static stretch_codes codes_of(const lanes *state, int lane, int32_t luma_blocks,
                              int32_t chroma_blocks) {
    const int32_t set = 2 * lane;
    return (stretch_codes){state->codes[set], state->codes[set + 1], luma_blocks,
                           luma_blocks + chroma_blocks};
}

static uint16_t table_for(int32_t set, int32_t slot, bool pairs) {
    if (slot == 0) {
        return lanes_table(set, TABLE_DC);
    }
    const bool has_room = slot + 1 < BLOCK_SLOTS;
    return lanes_table(set, pairs && has_room ? TABLE_AC_PAIRS : TABLE_AC_SINGLES);
}

static void load_tables(const kernels *table, lanes *state, int lane, stretch_codes codes,
                        bool pairs) {
    table->lanes_build(state, 2 * lane, pairs);
    table->lanes_build(state, 2 * lane + 1, pairs);
    const stretch longest = {.codes = codes, .mcus = LANE_BLOCKS / codes.mcu_blocks};
    const int32_t first = first_slot(&longest);
    for (int32_t slot = first; slot < LANE_END; slot++) {
        const bool is_chroma = (slot - first) / BLOCK_SLOTS % codes.mcu_blocks >= codes.luma_blocks;
        state->table_of_slot[lane][slot] =
            table_for(2 * lane + is_chroma, slot % BLOCK_SLOTS, pairs);
    }
}

static void enter(lanes *state, int lane, const stretch *work) {
    state->bytes[lane] = work->stream + work->start / 8;
    state->bit[lane] = work->start % 8;
    state->slot[lane] = (uint32_t)first_slot(work);
}

/* ---- Checks ---- */

static stretch_codes draw_tables(const kernels *table, trial *self, lanes *state, int lane) {
    for (int index = 0; index < 4; index++) {
        code_draw(self, index % 2 == 0, &state->codes[2 * lane + index / 2][index % 2]);
    }
    const int32_t luma_blocks = 1 << trial_between(self, 0, 2);
    const stretch_codes codes = codes_of(state, lane, luma_blocks, 2 * trial_between(self, 0, 1));
    load_tables(table, state, lane, codes, trial_between(self, 0, 3) > 0);
    return codes;
}

/* Half are sound. The rest have symbols that do not fit, or a flipped bit, or are plain noise. */
static stretch draw_stretch(trial *self, stretch_codes codes) {
    enum { FAULTY, FLIPPED, NOISE, KINDS = 6, WIDEST_FAULT = LONGEST_CODE + 15 };
    static uint8_t written[LANE_END * WIDEST_FAULT / 8];
    const int32_t kind = trial_between(self, 0, KINDS - 1);
    uint8_t *const stream = trial_scratch(self, LANE_PADDING, 1);
    stretch work = {.codes = codes, .stream = stream};
    work.mcus = trial_size(self, LANE_BLOCKS / codes.mcu_blocks);
    work.start = (uint64_t)trial_between(self, 0, 7);
    if (kind != NOISE) {
        stream_writer writer = {.bytes = written, .position = work.start};
        writer.fault_rarity = kind == FAULTY ? trial_size(self, 100) : 0;
        memcpy(written, stream, LANE_PADDING);
        stream_write(self, &writer, codes, work.mcus);
        if (kind == FLIPPED) {
            const int32_t bit = trial_between(self, 0, (int32_t)writer.position - 1);
            written[bit / 8] ^= (uint8_t)(0x80 >> bit % 8);
        }
        memcpy(stream, written, LANE_PADDING);
    }
    return work;
}

/* A lane shows a fault by where it stops, or by a block without DC_MARK. */
static void check_stopped(lanes *state, int lane, const stretch *work) {
    int16_t expected[LANE_END] = {0};
    uint64_t end = work->start;
    const stretch_verdict verdict =
        huffman_decode_stretch(work->codes, work->stream, &end, work->mcus, expected);
    int16_t *const got = state->coefficients[lane] + first_slot(work);
    const size_t slots = (size_t)(LANE_END - first_slot(work));
    bool clean = state->slot[lane] == LANE_END;
    for (size_t slot = 0; slot < slots; slot += BLOCK_SLOTS) {
        clean &= got[slot] >= DC_MARK / 2;
        got[slot] = (int16_t)(got[slot] - DC_MARK);
    }
    CHECK(clean == (verdict == STRETCH_DECODED));
    if (clean) {
        CHECK(memcmp(got, expected, slots * sizeof *got) == 0);
        CHECK(state->bytes[lane] == work->stream + end / 8 && state->bit[lane] == end % 8);
    }
}

/* Returns how many lanes had stopped, and parks them. */
static int32_t serve(lanes *state, const stretch works[LANE_COUNT]) {
    int32_t stopped = 0;
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        if (state->slot[lane] >= LANE_END) {
            CHECK(works[lane].mcus > 0 && state->slot[lane] < LANE_SLOTS);
            check_stopped(state, lane, &works[lane]);
            park(state, lane);
            stopped++;
        }
    }
    return stopped;
}

static void check_lanes(const kernels *table, trial *self, bool one_image) {
    lanes *const state = make_lanes(self);
    stretch works[LANE_COUNT] = {0};
    stretch_codes codes = draw_tables(table, self, state, 0);
    int32_t busy = 0;
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        if (lane > 0 && !one_image) {
            codes = draw_tables(table, self, state, lane);
        }
        if (trial_between(self, 0, 7) > 0) {
            works[lane] = draw_stretch(self, codes);
            enter(state, lane, &works[lane]);
            busy++;
        }
    }
    while (busy > 0) {
        (one_image ? table->lanes_run_one : table->lanes_run_many)(state);
        const int32_t stopped = serve(state, works);
        CHECK(stopped > 0);
        busy -= stopped;
    }
}

static void check_run_one(const kernels *table, trial *self) {
    check_lanes(table, self, true);
}

static void check_run_many(const kernels *table, trial *self) {
    check_lanes(table, self, false);
}

/* ---- Timings ---- */

/* Their arguments. */
enum { PAIRS, COUNT, ONE_IMAGE };

static lanes *typical_lanes(trial *self) {
    lanes *const state = make_lanes(self);
    for (int index = 0; index < 2 * CODE_SETS; index++) {
        code_make_typical(index % 2 == 0, &state->codes[index / 2][index % 2]);
    }
    return state;
}

static void time_build(const kernels *table, trial *self, timer *clock, const int32_t *arguments) {
    lanes *const state = typical_lanes(self);
    while (timer_next(clock)) {
        for (int32_t done = 0; done < arguments[COUNT]; done++) {
            table->lanes_build(state, done % CODE_SETS, arguments[PAIRS]);
        }
    }
}

/* Each lane goes on through its stream, a chunk at a time, until all have done so many blocks. */
static void run_through(void (*run)(lanes *), lanes *state, const stretch *works, int32_t blocks) {
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        enter(state, lane, &works[lane]);
    }
    while (blocks > 0) {
        run(state);
        for (int lane = 0; lane < LANE_COUNT; lane++) {
            if (state->slot[lane] >= LANE_END) {
                state->slot[lane] = (uint32_t)first_slot(&works[lane]);
                blocks -= works[lane].mcus * works[lane].codes.mcu_blocks;
            }
        }
    }
}

static void time_run(const kernels *table, trial *self, timer *clock, const int32_t *arguments) {
    lanes *const state = typical_lanes(self);
    const size_t size = (size_t)arguments[COUNT] * BLOCK_SLOTS * LONGEST_SYMBOL / 8 + LANE_PADDING;
    stretch works[LANE_COUNT];
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        const stretch_codes codes = codes_of(state, lane, 4, 2);
        stream_writer writer = {.bytes = trial_scratch(self, size, 1), .typical = true};
        stream_write(self, &writer, codes, arguments[COUNT] / codes.mcu_blocks);
        load_tables(table, state, lane, codes, arguments[PAIRS]);
        works[lane] = (stretch){codes, LANE_BLOCKS / codes.mcu_blocks, writer.bytes, 0};
    }
    while (timer_next(clock)) {
        run_through(arguments[ONE_IMAGE] ? table->lanes_run_one : table->lanes_run_many, state,
                    works, arguments[COUNT]);
    }
}

static const kernel_check checks[] = {
    {"lanes_run_one", check_run_one},
    {"lanes_run_many", check_run_many},
};

static const kernel_timing timings[] = {
    {"lanes_build 10 sets", time_build, {false, 10}},
    {"lanes_build 10 sets, with pairs", time_build, {true, 10}},
    {"lanes_run_one 4608 blocks", time_run, {false, 4608, true}},
    {"lanes_run_one 4608 blocks, with pairs", time_run, {true, 4608, true}},
    {"lanes_run_many 4608 blocks, with pairs", time_run, {true, 4608, false}},
};

const kernel_family lanes_family = {checks, COUNT_OF(checks), timings, COUNT_OF(timings)};
