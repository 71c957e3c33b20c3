#include "codec/jpeg/survey.h"

typedef struct lane_progress {
    uint64_t chunk_start; /* as a bit position */
    int32_t entries;      /* noted so far */
} lane_progress;

typedef struct survey {
    crew *team;
    scan *const *waiting;
    size_t waiting_count;
    arena *memory;
    lane_progress progress[LANE_COUNT];
} survey;

/* The lanes only see that something is wrong; one symbol at a time shows what. */
static scan_state diagnose(const survey *self, int lane) {
    const lane_work *const work = &self->team->work[lane];
    scan *const image = work->image;
    const stretch_codes codes = {
        self->team->state.codes[work->sets[0]], self->team->state.codes[work->sets[1]],
        image->header.luma_across * image->header.luma_down, frame_mcu_blocks(&image->header)};
    int16_t blocks[LANE_END];
    uint64_t position = self->progress[lane].chunk_start;
    const stretch_verdict verdict =
        huffman_decode_stretch(codes, image->stream, &position, work->chunk_mcus, blocks);
    /* A stream that ends early is libjpeg-turbo's to report: it may only be oddly stuffed. */
    if (position + LONGEST_CODE > image->stream_size * 8 || verdict == STRETCH_DECODED ||
        verdict == STRETCH_UNUSUAL) {
        return SCAN_IRREGULAR;
    }
    image->damage = verdict == STRETCH_NO_SUCH_CODE ? "an invalid Huffman code"
                                                    : "a coefficient past the end of its block";
    return SCAN_DAMAGED;
}

/* Deals with the place that the lane has reached, and sets it off again if there is more. */
static scan_state go_on(survey *self, int lane) {
    const lane_work *const work = &self->team->work[lane];
    lane_progress *const progress = &self->progress[lane];
    scan *const image = work->image;
    const int32_t mcus = frame_mcus(&image->header);
    if (work->mcu == mcus) {
        return SCAN_READY;
    }
    const size_t interval = (size_t)crew_restart(self->team, lane);
    progress->chunk_start = crew_position(self->team, lane);
    if (interval && (interval > image->restart_count ||
                     progress->chunk_start != (uint64_t)image->restarts[interval - 1] * 8)) {
        return SCAN_IRREGULAR;
    }
    if (work->mcu == progress->entries * image->spacing &&
        !entry_point_pack(progress->chunk_start, work->predictors,
                          &image->entries[progress->entries++])) {
        return SCAN_IRREGULAR;
    }
    crew_start_chunk(self->team, lane, MIN(progress->entries * image->spacing, mcus));
    /* A DC value left from before could pass for a marked difference. */
    int16_t *const end = self->team->state.coefficients[lane] + LANE_END;
    for (int16_t *block = crew_blocks(self->team, lane); block < end; block += BLOCK_SLOTS) {
        *block = 0;
    }
    return SCAN_UNSURVEYED;
}

/* Parks the lane if no image is waiting. False if memory is short. */
static bool take_next_image(survey *self, int lane) {
    while (self->waiting_count > 0) {
        scan *const image = *self->waiting++;
        self->waiting_count--;
        if (!scan_unstuff(image, self->memory)) {
            return false;
        }
        if (crew_load_tables(self->team, lane, image)) {
            self->progress[lane].entries = 0;
            crew_enter(self->team, lane, image, 0, 0);
            go_on(self, lane);
            return true;
        }
        image->state = SCAN_IRREGULAR;
    }
    crew_park(self->team, lane);
    return true;
}

static stoker_status run_lanes(survey *self, const workspace *space, stoker_error *error) {
    crew *const team = self->team;
    void (*const run)(lanes *) = kernels_get()->lanes_run_many;
    for (;;) {
        bool busy = false;
        for (int lane = 0; lane < LANE_COUNT; lane++) {
            scan *const image = team->work[lane].image;
            if (crew_stopped(team, lane)) {
                image->state =
                    crew_finish_chunk(team, lane) ? go_on(self, lane) : diagnose(self, lane);
            }
            const bool vacant = image ? image->state != SCAN_UNSURVEYED : self->waiting_count > 0;
            if (vacant && !take_next_image(self, lane)) {
                return FAIL_NO_MEMORY(error);
            }
            busy |= team->work[lane].image != NULL;
        }
        if (!busy) {
            return STOKER_OK;
        }
        RETURN_IF_FAILED(workspace_check(space, error));
        run(&team->state);
    }
}

stoker_status survey_run(crew *team, scan *const *images, size_t count, arena *memory,
                         const workspace *space, stoker_error *error) {
    survey self = {.team = team, .waiting = images, .waiting_count = count, .memory = memory};
    const stoker_status status = run_lanes(&self, space, error);
    crew_dismiss(team);
    return status;
}
