/* Feeds the tar parser from a local file. */
#include "base/numbers.h"
#include "base/status.h"
#include "base/stopwatch.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Between photos, the smallest read holds all the headers up to the next photo. Among small
 * members, reading through them is cheaper than a system call for each. */
enum { SMALLEST_READ = 4 << 10, LARGEST_READ = 128 << 10, SMALL_GAP = 4 << 10 };

_Static_assert(LARGEST_READ <= STOKER_TAR_MAX_PAX, "the buffer is sized for a pax header");

/* Reads at least the wanted range, and as much of `*size` as comes with it. */
static stoker_status read_range(int descriptor, stoker_range wanted, uint8_t *buffer, size_t *size,
                                stoker_error *error) {
    size_t filled = 0;
    while (filled < wanted.size) {
        const ssize_t count =
            pread(descriptor, buffer + filled, *size - filled, (off_t)(wanted.offset + filled));
        if (count == 0) {
            return FAIL(error, STOKER_STORAGE, "it was truncated while it was being indexed");
        }
        if (count < 0 && errno != EINTR) {
            error_set(error, errno, "it cannot be read");
            return STOKER_STORAGE;
        }
        filled += (size_t)MAX(count, 0);
    }
    *size = filled;
    return STOKER_OK;
}

static stoker_status feed_until(stoker_tar *tar, int descriptor, uint64_t deadline_ns,
                                uint8_t *buffer, stoker_error *error) {
    size_t window = SMALLEST_READ;
    stoker_range wanted = stoker_tar_wanted(tar);
    while (wanted.size > 0) {
        size_t size = MAX(window, wanted.size);
        RETURN_IF_FAILED(read_range(descriptor, wanted, buffer, &size, error));
        RETURN_IF_FAILED(stoker_tar_feed(tar, wanted.offset, (stoker_bytes){buffer, size}, error));
        if (monotonic_ns() >= deadline_ns) {
            break;
        }
        const uint64_t end = wanted.offset + size;
        wanted = stoker_tar_wanted(tar);
        window = wanted.offset < end + SMALL_GAP ? MIN(2 * window, LARGEST_READ) : SMALLEST_READ;
    }
    return STOKER_OK;
}

stoker_status stoker_tar_read(stoker_tar *tar, int descriptor, uint32_t milliseconds,
                              stoker_error *error) {
    uint8_t *const buffer = malloc(STOKER_TAR_MAX_PAX);
    if (!buffer) {
        return FAIL_NO_MEMORY(error);
    }
    const uint64_t deadline_ns = monotonic_ns() + (uint64_t)milliseconds * 1000000U;
    const stoker_status status = feed_until(tar, descriptor, deadline_ns, buffer, error);
    free(buffer);
    return status;
}
