#include "source/files.h"

#include "base/numbers.h"
#include "base/status.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* Linux allows a process 65,530 mappings by default; leave most of them to the rest of it. */
enum { MOST_MAPPINGS = 24000 };
static atomic_int mappings_made;

stoker_status fail_with_errno(stoker_error *error, const char *action) {
    error_set(error, errno, "cannot %s the file", action);
    return STOKER_STORAGE;
}

int open_for_reading(const char *path) {
    int descriptor = -1;
    do {
        /* Without O_NONBLOCK, opening a pipe that has a file's name would hang. */
        descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    } while (descriptor < 0 && errno == EINTR);
    return descriptor;
}

stoker_status examine_file(int descriptor, struct stat *now, stoker_error *error) {
    if (fstat(descriptor, now) != 0) {
        return fail_with_errno(error, "examine");
    }
    return S_ISREG(now->st_mode) ? STOKER_OK
                                 : FAIL(error, STOKER_STORAGE, "it is not a regular file");
}

static stoker_status join_path(const char *root, stoker_strings paths, uint64_t index,
                               char path[PATH_MAX], stoker_error *error) {
    const uint64_t start = index ? paths.ends[index - 1] : 0;
    const size_t root_length = strlen(root);
    const size_t length = paths.ends[index] - start;
    if (root_length + length >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return fail_with_errno(error, "open");
    }
    memcpy(path, root, root_length);
    memcpy(path + root_length, paths.text + start, length);
    path[root_length + length] = '\0';
    return STOKER_OK;
}

stoker_status file_path(const stoker_files *files, uint64_t sample, arena *memory,
                        const char **path, stoker_error *error) {
    char *const joined = arena_allocate(memory, PATH_MAX, 1);
    *path = joined;
    return joined ? join_path(files->root, files->paths, sample, joined, error)
                  : FAIL_NO_MEMORY(error);
}

static stoker_status open_path(const char *root, stoker_strings paths, uint64_t index,
                               int *descriptor, stoker_error *error) {
    char path[PATH_MAX];
    RETURN_IF_FAILED(join_path(root, paths, index, path, error));
    *descriptor = open_for_reading(path);
    return *descriptor < 0 ? fail_with_errno(error, "open") : STOKER_OK;
}

/* Takes so many bytes off the front of two pieces. */
static void advance_pieces(struct iovec pieces[2], size_t bytes) {
    if (bytes >= pieces[0].iov_len) {
        bytes -= pieces[0].iov_len;
        pieces[0] = pieces[1];
        pieces[1] = (struct iovec){NULL, 0};
    }
    if (bytes > 0) {
        pieces[0] =
            (struct iovec){(uint8_t *)pieces[0].iov_base + bytes, pieces[0].iov_len - bytes};
    }
}

stoker_status read_pieces(int descriptor, uint64_t offset, struct iovec first, struct iovec second,
                          stoker_error *error) {
    for (struct iovec pieces[] = {first, second}; pieces[0].iov_len > 0;) {
        const ssize_t count =
            pieces[1].iov_len > 0
                ? preadv(descriptor, pieces, COUNT_OF(pieces), (off_t)offset)
                : pread(descriptor, pieces[0].iov_base, pieces[0].iov_len, (off_t)offset);
        if (count == 0) {
            return FAIL(error, STOKER_STORAGE, "the file was truncated after it was opened");
        }
        if (count < 0 && errno != EINTR) {
            return fail_with_errno(error, "read");
        }
        offset += (size_t)MAX(count, 0);
        advance_pieces(pieces, (size_t)MAX(count, 0));
    }
    return STOKER_OK;
}

stoker_status read_range(int descriptor, uint64_t offset, size_t size, arena *memory,
                         stoker_bytes *bytes, stoker_error *error) {
    uint8_t *const data = arena_allocate(memory, size, 1);
    if (!data) {
        return FAIL_NO_MEMORY(error);
    }
    RETURN_IF_FAILED(read_into(descriptor, offset, data, size, error));
    *bytes = (stoker_bytes){data, size};
    return STOKER_OK;
}

static stoker_status check_stamp(int descriptor, const stoker_stamp *stamp, stoker_error *error) {
    struct stat now;
    if (fstat(descriptor, &now) != 0) {
        return fail_with_errno(error, "examine");
    }
    const int64_t modified_ns = (int64_t)now.st_mtim.tv_sec * 1000000000 + now.st_mtim.tv_nsec;
    if ((uint64_t)now.st_size != stamp->size || modified_ns != stamp->modified_ns) {
        return FAIL(error, STOKER_STORAGE,
                    "the file was %s after it was indexed; open the dataset again",
                    (uint64_t)now.st_size < stamp->size ? "truncated" : "changed");
    }
    return STOKER_OK;
}

size_t open_blocks_share(size_t workers) {
    struct rlimit limit = {0, 0};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    const rlim_t share = limit.rlim_cur / 8 / MAX(workers, 1);
    return (size_t)MIN(share, MOST_OPEN_BLOCKS);
}

void open_block_close(struct open_block *place) {
    if (place->name) {
        close(place->descriptor);
        place->name = NULL;
    }
}

void open_blocks_close(open_blocks *open) {
    for (size_t index = 0; index < MOST_OPEN_BLOCKS; index++) {
        open_block_close(&open->places[index]);
    }
}

/* Files of one list have consecutive numbers, so that they do not compete for a place. */
static stoker_status open_place(open_blocks *open, const void *name, size_t number,
                                stoker_strings paths, uint64_t block, struct open_block **opened,
                                stoker_error *error) {
    struct open_block *const place = &open->places[number % MAX(open->limit, 1)];
    if (place->name != name) {
        open_block_close(place);
        RETURN_IF_FAILED(open_path("", paths, block, &place->descriptor, error));
        place->name = name;
    }
    *opened = place;
    return STOKER_OK;
}

/* By address, so that the first blocks of several sources do not all take one place. */
static size_t number_of(const stoker_stamp *stamp) {
    return (uintptr_t)stamp / sizeof *stamp;
}

stoker_bytes block_read_record(open_blocks *open, const stoker_members *members, uint64_t block,
                               const stoker_voucher *voucher, arena *memory) {
    const stoker_strings paths = members->record_paths;
    const size_t number = number_of(&members->stamps[block]) + paths.count;
    struct open_block *place = NULL;
    stoker_bytes record = {NULL, 0};
    stoker_error ignored;
    if (open_place(open, &paths.ends[block], number, paths, block, &place, &ignored) == STOKER_OK) {
        (void)read_range(place->descriptor, (uint64_t)voucher->record_start * STOKER_RECORD_WORD,
                         (size_t)voucher->record_words * STOKER_RECORD_WORD, memory, &record,
                         &ignored);
    }
    return record;
}

stoker_status block_read(open_blocks *open, const stoker_members *members, uint64_t block,
                         uint64_t offset, size_t size, arena *memory, stoker_bytes *bytes,
                         stoker_error *error) {
    const stoker_stamp *const stamp = &members->stamps[block];
    struct open_block *place = NULL;
    RETURN_IF_FAILED(
        open_place(open, stamp, number_of(stamp), members->paths, block, &place, error));
    stoker_status status = read_range(place->descriptor, offset, size, memory, bytes, error);
    /* Checking afterwards also covers a write that came during the read. */
    if (status == STOKER_OK) {
        status = check_stamp(place->descriptor, stamp, error);
    }
    if (status != STOKER_OK) {
        open_block_close(place);
    }
    return status;
}

static void publish_mapping(block_mapping *mapping, int descriptor, const stoker_stamp *stamp) {
    uint8_t *const made = mmap(NULL, stamp->size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (made == MAP_FAILED) {
        return;
    }
    uint8_t *none = NULL;
    if (atomic_compare_exchange_strong(mapping, &none, made)) {
        atomic_fetch_add(&mappings_made, 1);
    } else {
        munmap(made, stamp->size);
    }
}

stoker_status block_map(block_mapping *mapping, const stoker_members *members, uint64_t block,
                        const uint8_t **start, stoker_error *error) {
    stoker_status status = STOKER_OK;
    if (!atomic_load(mapping) && atomic_load(&mappings_made) < MOST_MAPPINGS) {
        int descriptor = -1;
        RETURN_IF_FAILED(open_path("", members->paths, block, &descriptor, error));
        status = check_stamp(descriptor, &members->stamps[block], error);
        if (status == STOKER_OK) {
            publish_mapping(mapping, descriptor, &members->stamps[block]);
        }
        close(descriptor);
    }
    *start = atomic_load(mapping);
    return status;
}

void block_unmap(block_mapping *mapping, const stoker_stamp *stamp) {
    uint8_t *const start = atomic_exchange(mapping, NULL);
    if (start) {
        munmap(start, stamp->size);
        atomic_fetch_sub(&mappings_made, 1);
    }
}

stoker_status check_stored_size(uint64_t size, uint64_t max_bytes, stoker_error *error) {
    if (size > max_bytes) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "it has %" PRIu64 " bytes, more than max_bytes=%" PRIu64, size, max_bytes);
    }
    return STOKER_OK;
}

static stoker_status read_whole(int descriptor, uint64_t max_bytes, arena *memory,
                                stoker_bytes *bytes, stoker_error *error) {
    struct stat now;
    RETURN_IF_FAILED(examine_file(descriptor, &now, error));
    RETURN_IF_FAILED(check_stored_size((uint64_t)now.st_size, max_bytes, error));
    return read_range(descriptor, 0, (size_t)now.st_size, memory, bytes, error);
}

stoker_status file_read(const stoker_files *files, uint64_t sample, uint64_t max_bytes,
                        arena *memory, stoker_bytes *bytes, stoker_error *error) {
    int descriptor = -1;
    RETURN_IF_FAILED(open_path(files->root, files->paths, sample, &descriptor, error));
    const stoker_status status = read_whole(descriptor, max_bytes, memory, bytes, error);
    close(descriptor);
    return status;
}
