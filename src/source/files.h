/* Reading files and blocks, with no lock and no file position shared between workers. */
#ifndef STOKER_SOURCE_FILES_H
#define STOKER_SOURCE_FILES_H

#include "base/arena.h"
#include "stoker.h"

#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/uio.h>

enum { MOST_OPEN_BLOCKS = 64 };

/* The blocks that one worker keeps open. All zeros keeps one. */
typedef struct open_blocks {
    struct open_block {
        const void *name; /* the address of what describes the file; NULL in an empty place */
        int descriptor;
        uint64_t version; /* this and the rest are for zarr/lookup.c */
        uint64_t size;
        uint64_t round;
    } places[MOST_OPEN_BLOCKS];
    size_t limit;
    uint64_t round; /* changes with each batch */
} open_blocks;

/* How many each worker may keep, so that together they use a small part of the process's limit. */
size_t open_blocks_share(size_t workers);
void open_blocks_close(open_blocks *open);
void open_block_close(struct open_block *place);

/* Fills the two pieces, of which the second may be empty, from the bytes at an offset. */
stoker_status read_pieces(int descriptor, uint64_t offset, struct iovec first, struct iovec second,
                          stoker_error *error);

static inline stoker_status read_into(int descriptor, uint64_t offset, void *to, size_t size,
                                      stoker_error *error) {
    return read_pieces(descriptor, offset, (struct iovec){to, size}, (struct iovec){0}, error);
}

/* Reads so many bytes into the arena. */
stoker_status read_range(int descriptor, uint64_t offset, size_t size, arena *memory,
                         stoker_bytes *bytes, stoker_error *error);

/* Reads a range of a block into the arena. */
stoker_status block_read(open_blocks *open, const stoker_members *members, uint64_t block,
                         uint64_t offset, size_t size, arena *memory, stoker_bytes *bytes,
                         stoker_error *error);

/* Reads a member's record into the arena. Empty after any failure, which costs only a survey. */
stoker_bytes block_read_record(open_blocks *open, const stoker_members *members, uint64_t block,
                               const stoker_voucher *voucher, arena *memory);

/* A block's mapping, made by the first worker that needs it. */
typedef _Atomic(uint8_t *) block_mapping;

/* Gives NULL if the block cannot be mapped, and must be read instead. */
stoker_status block_map(block_mapping *mapping, const stoker_members *members, uint64_t block,
                        const uint8_t **start, stoker_error *error);
void block_unmap(block_mapping *mapping, const stoker_stamp *stamp);

/* Writes a file's whole path into the arena. */
stoker_status file_path(const stoker_files *files, uint64_t sample, arena *memory,
                        const char **path, stoker_error *error);

/* Reads a whole file into the arena. */
stoker_status file_read(const stoker_files *files, uint64_t sample, uint64_t max_bytes,
                        arena *memory, stoker_bytes *bytes, stoker_error *error);

stoker_status check_stored_size(uint64_t size, uint64_t max_bytes, stoker_error *error);

/* A descriptor, or -1 with errno set. */
int open_for_reading(const char *path);

/* Fails unless it is a regular file. */
stoker_status examine_file(int descriptor, struct stat *now, stoker_error *error);

/* STOKER_STORAGE: "cannot <action> the file". */
stoker_status fail_with_errno(stoker_error *error, const char *action);

#endif
