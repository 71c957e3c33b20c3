/* Blending float16, which no compiler vectorises from portable source. */
#include "kernel/wide.h"

enum { HELD_SUMS = 256 };

void blend_halves_c(void *own, const void *other, size_t count, blend_shares shares) {
    float sums[HELD_SUMS];
    for (size_t first = 0; first < count; first += HELD_SUMS) {
        uint16_t *const ours = (uint16_t *)own + first;
        const uint16_t *const theirs = (const uint16_t *)other + first;
        const size_t items = MIN(count - first, HELD_SUMS);
        for (size_t index = 0; index < items; index++) {
            sums[index] =
                blended_float(from_float16(ours[index]), from_float16(theirs[index]), shares);
        }
        wide_store(sums, items, STOKER_FLOAT16, (uint8_t *)ours);
    }
}

void blend_halves_init_c(kernels *table) {
    table->mixing.blend[STOKER_FLOAT16] = blend_halves_c;
}
