#include "codec/jpeg/jpeg.h"

#include "codec/jpeg/record.h"
#include "codec/jpeg/region.h"
#include "codec/jpeg/survey.h"
#include "codec/jpeg/turbo.h"

#include <stdlib.h>

typedef struct jpeg_state {
    turbo *library;
    crew *team;
    bool library_only;
    entry_ticket waiting[MOST_WAITING]; /* the longest scan first, so that the lanes end together */
    size_t waiting_count;
} jpeg_state;

static void release(void *state) {
    jpeg_state *const self = state;
    turbo_destroy(self->library);
    free(self->team);
    free(self);
}

/* NULL if memory is short. */
static jpeg_state *state_of(void **state) {
    jpeg_state *const made = *state ? NULL : malloc(sizeof *made);
    if (made) {
        const char *const choice = getenv("STOKER_JPEG");
        *made = (jpeg_state){.library = turbo_create(),
                             .team = crew_create(),
                             .library_only = choice && strcmp(choice, "libjpeg") == 0};
        if (made->library && made->team) {
            *state = made;
        } else {
            release(made);
        }
    }
    return *state;
}

static scan *parse(const jpeg_state *self, stoker_bytes encoded, uint64_t max_pixels,
                   arena *memory) {
    scan *const image = self ? scan_create(encoded, max_pixels, memory) : NULL;
    if (image && image->state == SCAN_UNSURVEYED && self->library_only) {
        image->state = SCAN_IRREGULAR;
    }
    return image;
}

scan *jpeg_prepare(void **state, stoker_bytes encoded, uint64_t max_pixels, entry_sources sources,
                   arena *memory) {
    jpeg_state *const self = state_of(state);
    scan *const image = parse(self, encoded, max_pixels, memory);
    entry_ticket ticket = {.image = image};
    if (image && image->state == SCAN_UNSURVEYED) {
        record_load(sources.record, encoded, image, memory);
    }
    if (image && image->state == SCAN_UNSURVEYED && image->worth_storing && sources.store) {
        entry_store_load(sources.store, sources.sample, encoded, image, &ticket);
    }
    if (image && image->state == SCAN_UNSURVEYED) {
        size_t place = self->waiting_count++;
        for (; place > 0 &&
               self->waiting[place - 1].image->header.scan.size < image->header.scan.size;
             place--) {
            self->waiting[place] = self->waiting[place - 1];
        }
        self->waiting[place] = ticket;
    }
    return image;
}

void jpeg_survey(void *state, arena *memory, const workspace *space) {
    jpeg_state *const self = state;
    const size_t count = self->waiting_count;
    scan *images[MOST_WAITING] = {NULL};
    for (size_t index = 0; index < count; index++) {
        images[index] = self->waiting[index].image;
    }
    stoker_error ignored;
    (void)survey_run(self->team, images, count, memory, space, &ignored);
    for (size_t index = 0; index < count; index++) {
        entry_store *const store = self->waiting[index].store;
        if (store) {
            entry_store_save(store, self->waiting + index, count - index);
        }
        for (size_t later = index; later < count; later++) {
            if (self->waiting[later].store == store) {
                self->waiting[later].store = NULL;
            }
        }
    }
    self->waiting_count = 0;
}

static bool matches(stoker_bytes encoded) {
    return encoded.size >= 3 && memcmp(encoded.data, "\xff\xd8\xff", 3) == 0;
}

static stoker_status open_jpeg(codec_job *job, stoker_error *error) {
    const jpeg_state *const self = state_of(job->state);
    arena *const memory = &job->space->scratch;
    if (!job->prepared) {
        job->prepared = parse(self, job->encoded, job->options.max_pixels, memory);
    }
    scan *const image = job->prepared;
    if (!self || !image) {
        return FAIL_NO_MEMORY(error);
    }
    if (image->state == SCAN_UNSURVEYED) {
        RETURN_IF_FAILED(survey_run(self->team, &image, 1, memory, job->space, error));
    }
    job->orientation = image->header.orientation;
    if (image->state == SCAN_IRREGULAR) {
        return turbo_open(self->library, job, error);
    }
    if (image->state == SCAN_DAMAGED) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the JPEG's data is damaged: it has %s",
                    image->damage);
    }
    const int32_t channels =
        job->options.mode == STOKER_MODE_RGB ? 3 : image->header.component_count;
    job->shape = (stoker_shape){image->header.height, image->header.width, channels, STOKER_UINT8};
    return STOKER_OK;
}

static stoker_status decode(codec_job *job, rectangle region, row_sink *sink, stoker_error *error) {
    const jpeg_state *const self = *job->state;
    if (job->prepared->state == SCAN_IRREGULAR) {
        return turbo_decode(self->library, region, sink, error);
    }
    return region_decode(self->team, job->prepared, job->reduction, region, job->shape.channels,
                         &job->space->scratch, sink, error);
}

const codec jpeg_codec = {matches, open_jpeg, decode, release};
