/* The first two bytes are the size of the output, and the rest is a Snappy block. */
#include "stoker.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) {
        return 0;
    }
    const size_t unpacked_size = data[0] + 256U * data[1];
    uint8_t *const out = unpacked_size ? malloc(unpacked_size) : NULL;
    if (out || !unpacked_size) {
        (void)stoker_unpack_snappy((stoker_bytes){data + 2, size - 2}, out, unpacked_size);
    }
    free(out);
    return 0;
}
