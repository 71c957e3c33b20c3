/* CRC32C, the checksum of Zarr's chunks and shard indexes. */
#include "kernel/kernels.h"

#include <pthread.h>

static const uint32_t polynomial = 0x82f63b78;

/* What a byte adds to the register once so many more bytes have followed it. */
static uint32_t effects[sizeof(uint64_t)][256];

static uint32_t times_x(uint32_t value, size_t times) {
    for (; times > 0; times--) {
        value = value >> 1 ^ (value & 1 ? polynomial : 0);
    }
    return value;
}

static uint32_t add_byte(uint32_t sum, uint8_t byte) {
    return sum >> 8 ^ effects[0][(sum ^ byte) & 0xff];
}

static void list_effects(void) {
    for (size_t later = 0; later < COUNT_OF(effects); later++) {
        for (uint32_t byte = 0; byte < 256; byte++) {
            effects[later][byte] = later ? add_byte(effects[later - 1][byte], 0) : times_x(byte, 8);
        }
    }
}

uint32_t crc32c_power(size_t exponent) {
    uint32_t power = UINT32_C(1) << 31;
    for (; exponent >= 8; exponent -= 8) {
        power = add_byte(power, 0);
    }
    return times_x(power, exponent);
}

static uint32_t crc32c(uint32_t sum, const uint8_t *data, size_t size, uint8_t *copy) {
    if (copy) {
        memcpy(copy, data, size);
    }
    for (; size >= sizeof(uint64_t); size -= sizeof(uint64_t), data += sizeof(uint64_t)) {
        const uint64_t word = load_le64(data) ^ sum;
        sum = 0;
        for (size_t byte = 0; byte < sizeof word; byte++) {
            sum ^= effects[sizeof word - 1 - byte][word >> 8 * byte & 0xff];
        }
    }
    for (; size > 0; size--) {
        sum = add_byte(sum, *data++);
    }
    return sum;
}

void crc32c_init_c(kernels *table) {
    static pthread_once_t listed = PTHREAD_ONCE_INIT;
    pthread_once(&listed, list_effects);
    table->crc32c = crc32c;
}

uint32_t stoker_crc32c(stoker_bytes bytes) {
    return ~kernels_get()->crc32c(UINT32_MAX, bytes.data, bytes.size, NULL);
}
