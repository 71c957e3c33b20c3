/* Makes what a stored index says about members: their vouchers, and their records. */
#include "base/numbers.h"
#include "codec/jpeg/jpeg.h"
#include "codec/jpeg/record.h"
#include "codec/jpeg/survey.h"
#include "source/voucher.h"

#include <stdlib.h>

typedef struct recorder {
    stoker_vouching *job;
    crew *team;
    workspace space;
    size_t words; /* of the records so far */
} recorder;

static stoker_bytes file_of(const stoker_vouching *job, size_t index) {
    return (stoker_bytes){job->piece.data + job->ranges[index].offset, job->ranges[index].size};
}

static stoker_status check_headers(const stoker_vouching *job, stoker_error *error) {
    for (size_t index = 0; index < job->count; index++) {
        const stoker_range range = job->ranges[index];
        stoker_voucher *const voucher = &job->vouchers[index];
        if (range.offset < voucher->lead || range.offset > job->piece.size ||
            range.size > job->piece.size - range.offset) {
            return FAIL(error, STOKER_INVALID, "member %zu is not inside the piece", index);
        }
        const uint32_t checksum = lead_checksum(file_of(job, index).data, voucher->lead);
        *voucher = (stoker_voucher){.lead = voucher->lead, .checksum = checksum};
    }
    return STOKER_OK;
}

static void add_record(recorder *self, size_t index, const scan *image) {
    const stoker_vouching *const job = self->job;
    const size_t words = record_size(image) / STOKER_RECORD_WORD;
    if (image->state == SCAN_READY && self->words + words <= job->capacity / STOKER_RECORD_WORD) {
        record_write(image, file_of(job, index), job->records + self->words * STOKER_RECORD_WORD);
        job->vouchers[index].record_start = (uint32_t)self->words;
        job->vouchers[index].record_words = (uint32_t)words;
        self->words += words;
    }
}

/* Surveys the next few JPEGs together, and moves `next` past them. */
static stoker_status record_some(recorder *self, size_t *next, stoker_error *error) {
    arena *const memory = &self->space.scratch;
    scan *images[MOST_WAITING];
    size_t indices[MOST_WAITING];
    size_t count = 0;
    for (; *next < self->job->count && count < MOST_WAITING; ++*next) {
        const stoker_bytes file = file_of(self->job, *next);
        if (!jpeg_codec.matches(file)) {
            continue;
        }
        images[count] = scan_create(file, STOKER_DEFAULT_MAX_PIXELS, memory);
        if (!images[count]) {
            return FAIL_NO_MEMORY(error);
        }
        if (images[count]->state == SCAN_UNSURVEYED && images[count]->worth_storing) {
            indices[count++] = *next;
        }
    }
    RETURN_IF_FAILED(survey_run(self->team, images, count, memory, &self->space, error));
    for (size_t index = 0; index < count; index++) {
        add_record(self, indices[index], images[index]);
    }
    arena_reset(memory);
    return STOKER_OK;
}

stoker_status stoker_vouch(stoker_vouching *job, stoker_error *error) {
    RETURN_IF_FAILED(check_headers(job, error));
    recorder self = {.job = job, .team = crew_create()};
    stoker_status status = self.team ? STOKER_OK : FAIL_NO_MEMORY(error);
    for (size_t next = 0; status == STOKER_OK && next < job->count;) {
        status = record_some(&self, &next, error);
    }
    job->written = self.words * STOKER_RECORD_WORD;
    arena_release(&self.space.scratch);
    free(self.team);
    return status;
}
