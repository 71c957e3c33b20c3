#include "codec/jpeg/crew.h"

#include <stdlib.h>

/* Pairing symbols up takes about as long as it saves on a stream of this many bytes. */
enum { LEAST_PAIRED = 8192 };

crew *crew_create(void) {
    crew *const self = aligned_alloc(_Alignof(crew), sizeof *self);
    if (!self) {
        return NULL;
    }
    /* Tables are left untouched, and so not paged in, until an image needs them. */
    memset(self->state.table_of_slot, 0, sizeof self->state.table_of_slot);
    memset(self->origins, 0, sizeof self->origins);
    self->uses = 0;
    for (int index = 0; index < TABLE_STEPS; index++) {
        self->state.steps[index] = STEP_STANDING_STILL;
    }
    crew_dismiss(self);
    return self;
}

static bool read_code(stoker_bytes segment, bool is_dc, huffman_code *code) {
    uint32_t word = 0;
    int32_t symbols = 0;
    code->ends[0] = 0;
    for (int length = 1; length <= LONGEST_CODE; length++) {
        code->offsets[length] = symbols - (int32_t)word;
        symbols += segment.data[length - 1];
        word += segment.data[length - 1];
        /* No word may be all ones. */
        if (word >= UINT32_C(1) << length) {
            return false;
        }
        code->ends[length] = word << (LONGEST_CODE - length);
        word *= 2;
    }
    /* They agreed when the headers were parsed, but a mapped file can change. */
    if ((size_t)symbols + LONGEST_CODE != segment.size) {
        return false;
    }
    memcpy(code->symbols, segment.data + LONGEST_CODE, (size_t)symbols);
    for (int32_t index = 0; is_dc && index < symbols; index++) {
        if (code->symbols[index] > 15) {
            return false;
        }
    }
    return true;
}

static bool built_from(const set_origin *origin, const stoker_bytes codes[2]) {
    return origin->sizes[0] == codes[0].size && origin->sizes[1] == codes[1].size &&
           memcmp(origin->codes[0], codes[0].data, codes[0].size) == 0 &&
           memcmp(origin->codes[1], codes[1].data, codes[1].size) == 0;
}

/* There are two sets a lane, so one is always free. */
static int32_t stalest_free_set(const crew *self) {
    bool taken[CODE_SETS] = {false};
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        for (int kind = 0; kind < 2; kind++) {
            if (self->work[lane].sets[kind] >= 0) {
                taken[self->work[lane].sets[kind]] = true;
            }
        }
    }
    int32_t stalest = -1;
    for (int32_t set = 0; set < CODE_SETS; set++) {
        if (!taken[set] &&
            (stalest < 0 || self->origins[set].last_use < self->origins[stalest].last_use)) {
            stalest = set;
        }
    }
    return stalest;
}

/* -1 if a code is invalid. */
static int32_t find_set(crew *self, const frame_component *component, bool paired) {
    const stoker_bytes codes[2] = {component->dc_code, component->ac_code};
    int32_t set = 0;
    while (set < CODE_SETS && !built_from(&self->origins[set], codes)) {
        set++;
    }
    const bool found = set < CODE_SETS;
    set = found ? set : stalest_free_set(self);
    set_origin *const origin = &self->origins[set];
    for (int kind = 0; kind < 2 && !found; kind++) {
        origin->sizes[1] = 0;
        if (!read_code(codes[kind], kind == 0, &self->state.codes[set][kind])) {
            return -1;
        }
        memcpy(origin->codes[kind], codes[kind].data, codes[kind].size);
        origin->sizes[kind] = codes[kind].size;
    }
    if (!found || (paired && !origin->paired)) {
        kernels_get()->lanes_build(&self->state, set, paired);
        origin->paired = paired;
    }
    origin->last_use = ++self->uses;
    return set;
}

static void assign_tables(crew *self, int lane, const frame *header) {
    uint16_t patterns[2][BLOCK_SLOTS];
    for (int kind = 0; kind < 2; kind++) {
        const int32_t set = self->work[lane].sets[kind];
        const uint16_t singles = lanes_table(set, TABLE_AC_SINGLES);
        const uint16_t pairs =
            self->origins[set].paired ? lanes_table(set, TABLE_AC_PAIRS) : singles;
        for (int slot = 0; slot < BLOCK_SLOTS; slot++) {
            patterns[kind][slot] = slot + 1 < BLOCK_SLOTS ? pairs : singles;
        }
        patterns[kind][0] = lanes_table(set, TABLE_DC);
    }
    const int32_t mcu_blocks = frame_mcu_blocks(header);
    uint16_t *tables = self->state.table_of_slot[lane] + LANE_END;
    for (int32_t mcu = 0; mcu < MIN(LANE_BLOCKS / mcu_blocks, header->mcu_columns); mcu++) {
        for (int32_t block = mcu_blocks - 1; block >= 0; block--) {
            tables -= BLOCK_SLOTS;
            memcpy(tables, patterns[frame_block_component(header, block) > 0], sizeof patterns[0]);
        }
    }
}

bool crew_load_tables(crew *self, int lane, scan *image) {
    const frame *const header = &image->header;
    crew_park(self, lane);
    for (int kind = 0; kind < 2; kind++) {
        const frame_component *const component =
            &header->components[MIN(kind, header->component_count - 1)];
        self->work[lane].sets[kind] = find_set(self, component, header->scan.size >= LEAST_PAIRED);
        if (self->work[lane].sets[kind] < 0) {
            return false;
        }
    }
    assign_tables(self, lane, header);
    return true;
}

void crew_enter(crew *self, int lane, scan *image, int32_t mcu, entry_point entry) {
    lane_work *const work = &self->work[lane];
    work->image = image;
    work->mcu = mcu;
    for (int component = 0; component < MOST_COMPONENTS; component++) {
        work->predictors[component] = entry_point_predictor(entry, component);
    }
    self->state.bytes[lane] = image->stream + entry_point_position(entry) / 8;
    self->state.bit[lane] = entry_point_position(entry) % 8;
}

void crew_park(crew *self, int lane) {
    static const uint8_t nothing[8];
    self->work[lane] = (lane_work){.sets = {-1, -1}};
    self->state.bytes[lane] = nothing;
    self->state.bit[lane] = 0;
    self->state.slot[lane] = PARKED_SLOT;
}

void crew_dismiss(crew *self) {
    memset(self->state.coefficients, 0, sizeof self->state.coefficients);
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        crew_park(self, lane);
    }
}

int32_t crew_restart(crew *self, int lane) {
    lane_work *const work = &self->work[lane];
    const int32_t interval = work->image->header.restart_interval;
    if (interval == 0 || work->mcu % interval != 0) {
        return 0;
    }
    self->state.bytes[lane] += self->state.bit[lane] > 0;
    self->state.bit[lane] = 0;
    memset(work->predictors, 0, sizeof work->predictors);
    return work->mcu / interval;
}

void crew_start_chunk(crew *self, int lane, int32_t end) {
    lane_work *const work = &self->work[lane];
    const frame *const header = &work->image->header;
    const int32_t mcu_blocks = frame_mcu_blocks(header);
    int32_t mcus = MIN(end - work->mcu, header->mcu_columns);
    if (mcus * mcu_blocks > LANE_BLOCKS) {
        mcus = LANE_BLOCKS / mcu_blocks;
    }
    if (header->restart_interval) {
        mcus = MIN(mcus, header->restart_interval - work->mcu % header->restart_interval);
    }
    work->chunk_mcus = mcus;
    self->state.slot[lane] = (uint32_t)(LANE_END - mcus * mcu_blocks * BLOCK_SLOTS);
}

ALWAYS_INLINE bool add_up_dc(lane_work *work, int16_t *block, int luma_blocks, int chroma_blocks) {
    int32_t predictors[MOST_COMPONENTS];
    memcpy(predictors, work->predictors, sizeof predictors);
    uint32_t strays = 0;
    for (int32_t mcu = 0; mcu < work->chunk_mcus; mcu++) {
        for (int index = 0; index < luma_blocks + chroma_blocks; index++, block += BLOCK_SLOTS) {
            int32_t *const predictor = &predictors[MAX(index - luma_blocks + 1, 0)];
            strays |= (uint32_t)(*block - DC_MARK / 2);
            *predictor = (int16_t)(*predictor + *block - DC_MARK);
            *block = (int16_t)*predictor;
        }
    }
    memcpy(work->predictors, predictors, sizeof predictors);
    return strays >> 31 == 0;
}

bool crew_finish_chunk(crew *self, int lane) {
    lane_work *const work = &self->work[lane];
    int16_t *const blocks = crew_blocks(self, lane);
    bool marked = false;
    switch (frame_mcu_blocks(&work->image->header)) {
    case 1:
        marked = add_up_dc(work, blocks, 1, 0);
        break;
    case 3:
        marked = add_up_dc(work, blocks, 1, 2);
        break;
    case 4:
        marked = add_up_dc(work, blocks, 2, 2);
        break;
    default:
        marked = add_up_dc(work, blocks, 4, 2);
    }
    work->mcu += work->chunk_mcus;
    return marked && self->state.slot[lane] == LANE_END &&
           crew_position(self, lane) <= work->image->stream_size * 8;
}
