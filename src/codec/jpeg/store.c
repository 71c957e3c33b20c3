/* The file is read with pread and not mapped: a record must be copied before it can be trusted,
 * and a mapping would turn a truncated file or a full disk into SIGBUS. */
#include "codec/jpeg/store.h"

#include "base/numbers.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* Raise it when the same JPEG would get other entry points. Old records are then rebuilt. */
enum { FORMAT_VERSION = 1 };

typedef struct record_head {
    uint32_t owner;
    uint32_t capacity;
    uint64_t checksum;
} record_head;

_Static_assert(sizeof(record_head) + sizeof(uint64_t) == RECORD_OVERHEAD, "the budget counts this");

struct entry_store {
    int descriptor;
    int appender; /* the kernel finds the end of the file, so processes do not overlap */
    pthread_mutex_t append_lock;
    uint64_t table_end;
    uint64_t limit;
};

entry_store *entry_store_open(const char *path, uint64_t samples, uint64_t limit) {
    entry_store *const self = malloc(sizeof *self);
    if (!self) {
        return NULL;
    }
    /* The table has a spare word, which anyone may write to give the file its length. */
    *self = (entry_store){.table_end = (samples + 1) * sizeof(uint64_t), .limit = limit};
    pthread_mutex_init(&self->append_lock, NULL);
    const int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    self->descriptor = open(path, O_RDWR | O_CREAT | flags, 0666);
    self->appender = open(path, O_WRONLY | O_APPEND | flags);
    if (self->descriptor < 0 || self->appender < 0) {
        entry_store_close(self);
        return NULL;
    }
    return self;
}

void entry_store_close(entry_store *self) {
    if (!self) {
        return;
    }
    if (self->descriptor >= 0) {
        close(self->descriptor);
    }
    if (self->appender >= 0) {
        close(self->appender);
    }
    pthread_mutex_destroy(&self->append_lock);
    free(self);
}

/* 0 if the table has none. */
static uint64_t read_offset(const entry_store *self, uint64_t sample) {
    uint64_t offset = 0;
    const ssize_t count =
        pread(self->descriptor, &offset, sizeof offset, (off_t)(sample * sizeof offset));
    return count == sizeof offset && offset >= self->table_end && offset <= INT64_MAX ? offset : 0;
}

static bool write_word(const entry_store *self, uint64_t offset, uint64_t word) {
    return pwrite(self->descriptor, &word, sizeof word, (off_t)offset) == sizeof word;
}

static struct iovec entries_of(const scan *image) {
    return (struct iovec){image->entries, (size_t)image->entry_count * sizeof(entry_point)};
}

static uint64_t record_checksum(const entry_ticket *ticket) {
    const struct iovec entries = entries_of(ticket->image);
    return stoker_checksum((stoker_bytes){entries.iov_base, entries.iov_len},
                           ticket->file_checksum);
}

void entry_store_load(entry_store *self, uint64_t sample, stoker_bytes file, scan *image,
                      entry_ticket *ticket) {
    *ticket = (entry_ticket){.image = image,
                             .store = self,
                             .sample = sample,
                             .file_checksum = stoker_checksum(file, FORMAT_VERSION),
                             .seen_offset = read_offset(self, sample)};
    record_head head;
    const struct iovec parts[2] = {{&head, sizeof head}, entries_of(image)};
    if (!ticket->seen_offset || preadv(self->descriptor, parts, 2, (off_t)ticket->seen_offset) !=
                                    (ssize_t)(sizeof head + parts[1].iov_len)) {
        return;
    }
    if (head.checksum == record_checksum(ticket)) {
        image->state = SCAN_READY;
    }
    ticket->reusable =
        head.owner == (uint32_t)sample && head.capacity >= (uint32_t)image->entry_count;
}

/* Returns where the parts went, or 0. */
static uint64_t append(entry_store *self, const struct iovec *parts, size_t count, uint64_t size) {
    struct stat now;
    if (fstat(self->appender, &now) != 0 ||
        MAX((uint64_t)now.st_size, self->table_end) + size > self->limit) {
        return 0;
    }
    if ((uint64_t)now.st_size < self->table_end &&
        !write_word(self, self->table_end - sizeof(uint64_t), 0)) {
        return 0;
    }
    pthread_mutex_lock(&self->append_lock);
    const bool written = writev(self->appender, parts, (int)count) == (ssize_t)size;
    const off_t end = lseek(self->appender, 0, SEEK_CUR);
    pthread_mutex_unlock(&self->append_lock);
    return written && end >= (off_t)(self->table_end + size) ? (uint64_t)end - size : 0;
}

void entry_store_save(entry_store *self, const entry_ticket *tickets, size_t count) {
    record_head heads[MOST_WAITING];
    struct iovec parts[MOST_WAITING][2];
    uint64_t samples[MOST_WAITING];
    size_t added = 0;
    uint64_t size = 0;
    for (const entry_ticket *ticket = tickets; ticket < tickets + count; ticket++) {
        /* Another process may have stored the sample in the meantime. */
        if (ticket->store != self || ticket->image->state != SCAN_READY ||
            read_offset(self, ticket->sample) != ticket->seen_offset) {
            continue;
        }
        heads[added] = (record_head){(uint32_t)ticket->sample, (uint32_t)ticket->image->entry_count,
                                     record_checksum(ticket)};
        parts[added][0] = (struct iovec){&heads[added], sizeof heads[added]};
        parts[added][1] = entries_of(ticket->image);
        if (ticket->reusable &&
            pwritev(self->descriptor, parts[added], 2, (off_t)ticket->seen_offset) > 0) {
            continue;
        }
        size += sizeof(record_head) + parts[added][1].iov_len;
        samples[added++] = ticket->sample;
    }
    uint64_t offset = added ? append(self, &parts[0][0], 2 * added, size) : 0;
    for (size_t index = 0; offset && index < added; index++) {
        write_word(self, samples[index] * sizeof(uint64_t), offset);
        offset += sizeof(record_head) + parts[index][1].iov_len;
    }
}
