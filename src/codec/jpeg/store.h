/* The file that keeps a column's entry points, shared by threads, ranks and later runs.
 *
 * It starts with a table of one 64-bit offset a sample, and records follow:
 *
 *     owner (32 bits of the sample's number), capacity (32 bits, in entry points),
 *     checksum (64 bits), entry points (64 bits each)
 *
 * The checksum covers the entry points, the format's version and every byte of the JPEG, and is
 * verified on a private copy at each use. Nothing else is trusted, so writers need no lock across
 * processes, and any failure here costs only a survey. */
#ifndef STOKER_CODEC_JPEG_STORE_H
#define STOKER_CODEC_JPEG_STORE_H

#include "codec/jpeg/scan.h"

typedef struct entry_store entry_store;

/* NULL if the file cannot be used. It stops growing at `limit` bytes. */
entry_store *entry_store_open(const char *path, uint64_t samples, uint64_t limit);
void entry_store_close(entry_store *self);

/* An image's claim on the store. */
typedef struct entry_ticket {
    scan *image;
    entry_store *store; /* NULL if the image is not to be stored; then the rest is not set */
    uint64_t sample;
    uint64_t file_checksum;
    uint64_t seen_offset; /* what the table held when the image was looked up */
    bool reusable;        /* that is this sample's own record, and has room */
} entry_ticket;

/* Makes the image ready if its record is there and sound, and fills in the ticket either way. */
void entry_store_load(entry_store *self, uint64_t sample, stoker_bytes file, scan *image,
                      entry_ticket *ticket);

/* The most images that wait for one survey, and are then saved together. */
enum { MOST_WAITING = 16 };

/* Stores those of the images whose tickets are for this store, and that are ready. */
void entry_store_save(entry_store *self, const entry_ticket *tickets, size_t count);

#endif
