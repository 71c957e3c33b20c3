#define _GNU_SOURCE /* NOLINT: for sync_file_range */
#include "source/zarr/output.h"

#include "base/status.h"
#include "source/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Every write but the last is this long: it stays in the cache, and the system can give it large
 * pages. */
enum { WRITE_BYTES = 512 << 10, FILE_MODE = 0666 };

stoker_status output_open(output *self, const char *path, size_t expected, bool eager,
                          stoker_error *error) {
    *self = (output){.table = kernels_get(), .eager = eager, .sum = UINT32_MAX};
    self->buffer = stoker_buffer_lend(path ? WRITE_BYTES : MAX(expected, 1));
    if (!self->buffer) {
        return FAIL_NO_MEMORY(error);
    }
    if (!path) {
        return STOKER_OK;
    }
    do {
        self->descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, FILE_MODE);
    } while (self->descriptor < 0 && errno == EINTR);
    self->is_file = self->descriptor >= 0;
    return self->is_file ? STOKER_OK : fail_with_errno(error, "create");
}

/* A short write is carried on, and the next one then gives the reason. */
static stoker_status write_buffered(output *self, stoker_error *error) {
    const uint8_t *const data = stoker_buffer_data(self->buffer);
    for (size_t done = 0; done < self->buffered;) {
        const ssize_t count = write(self->descriptor, data + done, self->buffered - done);
        if (count == 0) {
            errno = ENOSPC;
        }
        if (count <= 0 && errno != EINTR) {
            return fail_with_errno(error, "write");
        }
        done += (size_t)MAX(count, 0);
    }
    self->buffered = 0;
#ifdef __linux__
    if (self->eager) {
        /* This neither waits for the disk nor takes its errors, which are left to the sync. */
        (void)sync_file_range(self->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
#endif
    return STOKER_OK;
}

static stoker_status grow(output *self, size_t more, stoker_error *error) {
    stoker_buffer *const larger = stoker_buffer_lend(self->buffered + MAX(self->buffered, more));
    if (!larger) {
        return FAIL_NO_MEMORY(error);
    }
    memcpy(stoker_buffer_data(larger), stoker_buffer_data(self->buffer), self->buffered);
    stoker_buffer_release(self->buffer);
    self->buffer = larger;
    return STOKER_OK;
}

stoker_status output_put(output *self, stoker_bytes bytes, stoker_error *error) {
    self->size += bytes.size;
    while (bytes.size > 0) {
        if (self->buffered == stoker_buffer_size(self->buffer)) {
            RETURN_IF_FAILED(self->is_file ? write_buffered(self, error)
                                           : grow(self, bytes.size, error));
        }
        const size_t taken = MIN(bytes.size, stoker_buffer_size(self->buffer) - self->buffered);
        uint8_t *const to = stoker_buffer_data(self->buffer) + self->buffered;
        self->sum = self->table->crc32c(self->sum, bytes.data, taken, to);
        self->buffered += taken;
        bytes = (stoker_bytes){bytes.data + taken, bytes.size - taken};
    }
    return STOKER_OK;
}

void output_restart_sum(output *self) {
    self->sum = UINT32_MAX;
}

stoker_status output_put_sum(output *self, stoker_error *error) {
    const uint32_t sum = ~self->sum;
    RETURN_IF_FAILED(output_put(self, (stoker_bytes){(const uint8_t *)&sum, sizeof sum}, error));
    output_restart_sum(self);
    return STOKER_OK;
}

stoker_status output_finish(output *self, stoker_zarr_shard *shard, stoker_error *error) {
    shard->size = self->size;
    if (!self->is_file) {
        shard->made = self->buffer;
        self->buffer = NULL;
        return STOKER_OK;
    }
    RETURN_IF_FAILED(write_buffered(self, error));
    /* A network's file system may report a full disk only now. */
    self->is_file = false;
    return close(self->descriptor) == 0 || errno == EINTR ? STOKER_OK
                                                          : fail_with_errno(error, "close");
}

void output_release(output *self) {
    if (self->is_file) {
        close(self->descriptor);
    }
    stoker_buffer_release(self->buffer);
    *self = (output){0};
}
