#include "base/buffer.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <sys/mman.h>

stoker_buffer *buffer_allocate(size_t size, bool mapped) {
    if (size > PTRDIFF_MAX / 2) {
        return NULL;
    }
    void *start = NULL;
    if (mapped) {
        start = mmap(NULL, CACHE_LINE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                     -1, 0);
        if (start == MAP_FAILED) {
            return NULL;
        }
#ifdef MADV_HUGEPAGE
        (void)madvise(start, CACHE_LINE + size, MADV_HUGEPAGE);
#endif
    } else if (posix_memalign(&start, CACHE_LINE, CACHE_LINE + size) != 0) {
        return NULL;
    }
    stoker_buffer *const buffer = start;
    *buffer = (stoker_buffer){.capacity = size, .size = size, .mapped = mapped};
    return buffer;
}

void buffer_free(stoker_buffer *buffer) {
    if (buffer->mapped) {
        munmap(buffer, CACHE_LINE + buffer->capacity);
    } else {
        free(buffer);
    }
}

uint8_t *stoker_buffer_data(const stoker_buffer *buffer) {
    return (uint8_t *)buffer + CACHE_LINE;
}

size_t stoker_buffer_size(const stoker_buffer *buffer) {
    return buffer->size;
}
