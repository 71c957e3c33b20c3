/* The instructions are optional before Armv8.1. They are written out because GCC and Clang differ
 * in how one function may ask for them. */
#include "kernel/kernels.h"

#if defined(__linux__)
#include <sys/auxv.h>
#endif

static uint32_t crc32c(uint32_t sum, const uint8_t *data, size_t size, uint8_t *copy) {
    if (copy) {
        memcpy(copy, data, size);
    }
#pragma GCC unroll 4
    for (; size >= sizeof(uint64_t); size -= sizeof(uint64_t), data += sizeof(uint64_t)) {
        __asm__(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(sum) : "r"(load_le64(data)));
    }
    for (; size > 0; size--, data++) {
        __asm__(".arch_extension crc\n\tcrc32cb %w0, %w0, %w1" : "+r"(sum) : "r"(*data));
    }
    return sum;
}

void crc32c_init_neon(kernels *table) {
#if defined(__linux__)
    if (!(getauxval(AT_HWCAP) & HWCAP_CRC32)) {
        return;
    }
#endif
    table->crc32c = crc32c;
}
