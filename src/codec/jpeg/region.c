#include "codec/jpeg/region.h"

#include "codec/jpeg/band.h"

/* Longer pieces would leave more lanes idle at the end of a band. */
enum { PIECE_BLOCKS = 48 };

/* The part of a row of MCUs that one lane makes. Its entry point may lie further left. */
typedef struct piece {
    int32_t row;
    int32_t first; /* in raster order */
    int32_t end;
} piece;

typedef struct region_work {
    quantizers steps[MOST_COMPONENTS];
    block_place places[MOST_MCU_BLOCKS];
    const kernels *table;
    crew *team;
    scan *image;
    band planes;
    int32_t piece_mcus; /* a whole number of spacings */
    int32_t next_row;   /* where the next piece begins */
    int32_t next_column;
    piece pieces[LANE_COUNT];
} region_work;

static void read_quantizers(region_work *self) {
    const frame *const header = &self->image->header;
    for (int component = 0; component < header->component_count; component++) {
        const frame_component *const given = &header->components[component];
        for (size_t slot = 0; slot < BLOCK_SLOTS; slot++) {
            self->steps[component].zigzag[slot] =
                (int16_t)(given->wide_quantizers ? load_be16(given->quantizers + 2 * slot)
                                                 : given->quantizers[slot]);
        }
        self->table->arrange_quantizers(&self->steps[component]);
    }
    for (int32_t block = 0; block < frame_mcu_blocks(header); block++) {
        self->places[block].steps = &self->steps[frame_block_component(header, block)];
    }
}

/* Parks the lane if the band has no piece left. False if the entry point is impossible. */
static bool take_next_piece(region_work *self, int lane) {
    scan *const image = self->image;
    const rectangle mcus = self->planes.mcus;
    if (self->next_row == self->planes.top + self->planes.rows) {
        crew_park(self->team, lane);
        return true;
    }
    const int32_t row_start = self->next_row * image->header.mcu_columns;
    const int32_t row_end = row_start + mcus.left + mcus.width;
    const int32_t first = row_start + self->next_column;
    const int32_t entry = first / image->spacing;
    const int32_t end = MIN(entry * image->spacing + self->piece_mcus, row_end);
    self->pieces[lane] = (piece){self->next_row, first, end};
    self->next_row += end == row_end;
    self->next_column = end == row_end ? mcus.left : end - row_start;
    if (entry_point_position(image->entries[entry]) > image->stream_size * 8) {
        return false;
    }
    crew_enter(self->team, lane, image, entry * image->spacing, image->entries[entry]);
    crew_start_chunk(self->team, lane, end);
    return true;
}

/* Makes the pixels of a stopped lane's chunk, and sets the lane off again. */
static bool serve(region_work *self, int lane) {
    const lane_work *const work = &self->team->work[lane];
    const piece *const part = &self->pieces[lane];
    const frame *const header = &self->image->header;
    const int32_t mcu_blocks = frame_mcu_blocks(header);
    const int32_t unwanted = CLAMP(part->first - work->mcu, 0, work->chunk_mcus);
    const int32_t wanted = work->chunk_mcus - unwanted;
    int16_t *const blocks = crew_blocks(self->team, lane);
    if (!crew_finish_chunk(self->team, lane)) {
        return false;
    }
    const size_t passed = (size_t)unwanted * (size_t)mcu_blocks * BLOCK_SLOTS;
    if (unwanted) {
        memset(blocks, 0, passed * sizeof *blocks);
    }
    if (wanted) {
        const int32_t column = work->mcu - wanted - part->row * header->mcu_columns;
        band_places(&self->planes, column, part->row, self->places);
        if (self->planes.side == BLOCK_SIDE) {
            self->table->idct(blocks + passed, wanted, self->places, mcu_blocks);
        } else {
            self->table->idct_reduced(blocks + passed, wanted, self->places, mcu_blocks,
                                      self->planes.side);
        }
    }
    if (work->mcu == part->end) {
        return take_next_piece(self, lane);
    }
    crew_restart(self->team, lane);
    crew_start_chunk(self->team, lane, part->end);
    return true;
}

static bool decode_band(region_work *self) {
    crew *const team = self->team;
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        if (!take_next_piece(self, lane)) {
            return false;
        }
    }
    for (bool busy = true; busy;) {
        self->table->lanes_run_one(&team->state);
        busy = false;
        for (int lane = 0; lane < LANE_COUNT; lane++) {
            if (crew_stopped(team, lane) && !serve(self, lane)) {
                return false;
            }
            busy |= team->work[lane].image != NULL;
        }
    }
    return true;
}

static stoker_status decode_bands(region_work *self, row_sink *sink, stoker_error *error) {
    bool sound = crew_load_tables(self->team, 0, self->image);
    while (sound && self->planes.rows > 0) {
        sound = decode_band(self);
        if (sound) {
            RETURN_IF_FAILED(band_deliver(&self->planes, sink, error));
        }
    }
    /* The survey found these bytes sound, so only a file written to in between gets here. */
    return sound ? STOKER_OK
                 : FAIL(error, STOKER_STORAGE, "the JPEG changed while it was being decoded");
}

stoker_status region_decode(crew *team, scan *image, int32_t reduction, rectangle region,
                            int32_t channels, arena *memory, row_sink *sink, stoker_error *error) {
    region_work self = {.table = kernels_get(), .team = team, .image = image};
    if (!scan_unstuff(image, memory)) {
        return FAIL_NO_MEMORY(error);
    }
    RETURN_IF_FAILED(
        band_init(&self.planes, &image->header, reduction, region, channels, memory, error));
    read_quantizers(&self);
    const int32_t spacing_blocks = image->spacing * frame_mcu_blocks(&image->header);
    self.piece_mcus = MAX(PIECE_BLOCKS / spacing_blocks, 1) * image->spacing;
    self.next_row = self.planes.mcus.top;
    self.next_column = self.planes.mcus.left;
    const stoker_status status = decode_bands(&self, sink, error);
    if (status != STOKER_OK) {
        crew_dismiss(team);
    }
    return status;
}
