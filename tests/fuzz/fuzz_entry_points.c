/* The input is a JPEG and then edits of its entry-point file. A damaged record is never believed,
 * is rebuilt, and does no harm even if it were believed. Nor does a stored index's forged one. */
#include "../c/jpeg_reference.h"
#include "codec/jpeg/record.h"
#include "codec/jpeg/store.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { SAMPLES = 4, EDIT_BYTES = 4, EDITS = 16, MOST_PIXELS = 1 << 18, FILE_LIMIT = 1 << 20 };

typedef struct fixture {
    char path[64];
    int descriptor;
    crew *team;
    workspace space;
} fixture;

/* Loads the sample's entry points, or else finds and saves them. True if they were loaded. */
static bool fetch(fixture *self, entry_store *store, uint64_t sample, stoker_bytes file,
                  scan **image) {
    entry_ticket ticket;
    stoker_error error;
    *image = scan_create(file, MOST_PIXELS, &self->space.scratch);
    entry_store_load(store, sample, file, *image, &ticket);
    if ((*image)->state == SCAN_READY) {
        return true;
    }
    CHECK(survey_run(self->team, image, 1, &self->space.scratch, &self->space, &error) ==
          STOKER_OK);
    entry_store_save(store, &ticket, 1);
    return false;
}

static void edit_file(const fixture *self, const uint8_t *edits) {
    for (const uint8_t *edit = edits; edit < edits + (size_t)EDITS * EDIT_BYTES;
         edit += EDIT_BYTES) {
        const off_t place = load_be16(edit + 1) % (lseek(self->descriptor, 0, SEEK_END) + 1);
        if (edit[0] % 16 == 1) {
            CHECK(ftruncate(self->descriptor, place) == 0);
        } else if (edit[0] % 2) {
            CHECK(pwrite(self->descriptor, edit + 3, 1, place) == 1);
        }
    }
}

static scan *load_record(fixture *self, stoker_bytes record, stoker_bytes file) {
    scan *const image = scan_create(file, MOST_PIXELS, &self->space.scratch);
    record_load(record, file, image, &self->space.scratch);
    return image;
}

/* With any spacing, and the true entry points and then the edits over and over as its own. */
static void forge_record(fixture *self, const scan *truth, stoker_bytes file,
                         const uint8_t *edits) {
    scan forged = *truth;
    forged.spacing = 1 + edits[0] % truth->header.mcu_columns;
    forged.entry_count = DIVIDE_UP(frame_mcus(&truth->header), forged.spacing);
    const size_t size = (size_t)forged.entry_count * sizeof(entry_point);
    const size_t kept = MIN(size, (size_t)(edits[1] % truth->entry_count) * sizeof(entry_point));
    uint8_t *const entries = malloc(size);
    uint8_t *const bytes = malloc(record_size(&forged));
    CHECK(entries && bytes);
    forged.entries = memcpy(entries, truth->entries, kept);
    for (size_t place = kept; place < size; place++) {
        entries[place] = edits[place % ((size_t)EDITS * EDIT_BYTES)];
    }
    record_write(&forged, file, bytes);
    const stoker_bytes record = {bytes, record_size(&forged)};
    scan *const image = load_record(self, record, file);
    CHECK(image->state == SCAN_READY && memcmp(image->entries, entries, size) == 0);
    const int32_t left = load_be16(edits + 2) % image->header.width;
    stoker_image ignored;
    own_decode(self->team, image, 1,
               (rectangle){left, 0, image->header.width - left, image->header.height},
               &self->space.scratch, &ignored);
    const size_t place = load_be16(edits + 4) % record.size;
    CHECK(load_record(self, (stoker_bytes){bytes, place}, file)->state == SCAN_UNSURVEYED);
    bytes[place] ^= edits[6] | 1;
    CHECK(load_record(self, record, file)->state == SCAN_UNSURVEYED);
    free(bytes);
    free(entries);
}

static void run(fixture *self, entry_store *store, stoker_bytes file, const uint8_t *edits) {
    scan *truth = NULL;
    scan *image = NULL;
    for (uint64_t sample = 0; sample < SAMPLES; sample++) {
        CHECK(!fetch(self, store, sample, file, &truth));
    }
    if (truth->state != SCAN_READY) {
        return;
    }
    const size_t size = (size_t)truth->entry_count * sizeof(entry_point);
    forge_record(self, truth, file, edits);
    edit_file(self, edits);
    for (uint64_t sample = 0; sample < SAMPLES; sample++) {
        fetch(self, store, sample, file, &image);
        CHECK(image->state == SCAN_READY && memcmp(image->entries, truth->entries, size) == 0);
        CHECK(fetch(self, store, sample, file, &image));
    }
    memcpy(image->entries, edits, MIN(size, (size_t)EDITS * EDIT_BYTES));
    stoker_image ignored;
    own_decode(self->team, image, 1, (rectangle){0, 0, image->header.width, image->header.height},
               &self->space.scratch, &ignored);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static fixture self;
    if (size < 2 + (size_t)EDITS * EDIT_BYTES) {
        return 0;
    }
    const stoker_bytes file = {data, size - (size_t)EDITS * EDIT_BYTES};
    if (scan_create(file, MOST_PIXELS, &self.space.scratch)->state == SCAN_UNSURVEYED) {
        self.team = self.team ? self.team : crew_create();
        strcpy(self.path, "/tmp/stoker-fuzz-XXXXXX");
        self.descriptor = mkstemp(self.path);
        entry_store *const store = entry_store_open(self.path, SAMPLES, FILE_LIMIT);
        CHECK(store && unlink(self.path) == 0);
        run(&self, store, file, data + file.size);
        entry_store_close(store);
        close(self.descriptor);
    }
    arena_reset(&self.space.scratch);
    return 0;
}
