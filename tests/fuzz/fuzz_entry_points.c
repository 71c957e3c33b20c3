/* The input is a JPEG and then edits of its entry-point file. A damaged record is never believed,
 * is rebuilt, and does no harm even if it were believed. */
#include "../c/jpeg_reference.h"
#include "codec/jpeg/store.h"

#include <fcntl.h>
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
