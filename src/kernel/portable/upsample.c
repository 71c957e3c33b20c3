/* libjpeg's "fancy" chroma upsampling: each output is 3/4 of its nearest input and 1/4 of the next,
 * along each axis that is doubled. */
#include "kernel/kernels.h"

/* Once Clang sees that a round's loads are the next round's too, it carries them over in registers
 * and no longer vectorises the loop. */
ALWAYS_INLINE ptrdiff_t hidden(ptrdiff_t offset) {
    __asm__("" : "+r"(offset));
    return offset;
}

/* Each step is narrowed, or Clang does all of them in 32 bits. */
ALWAYS_INLINE uint16_t column(uint16_t near, uint16_t far) {
    const uint16_t tripled = (uint16_t)(3 * near);
    return (uint16_t)(tripled + far);
}

ALWAYS_INLINE void blend(const uint8_t *restrict near, const uint8_t *restrict far,
                         uint16_t *restrict to, uint16_t left_bias, uint16_t right_bias) {
    const ptrdiff_t one = hidden(1);
    for (ptrdiff_t x = 0; x < ROW_ROUNDING; x++) {
        const uint16_t before = column(near[x - one], far[x - one]);
        const uint16_t after = column(near[x + one], far[x + one]);
        const uint16_t own = (uint16_t)(3 * column(near[x], far[x]));
        const uint16_t left = (uint16_t)(own + before + left_bias) >> 4;
        const uint16_t right = (uint16_t)(own + after + right_bias) >> 4;
        to[x] = (uint16_t)(left | right << 8);
    }
}

/* Rounding alternates between neighbours, and not in the same way with one axis as with two. */
static void upsample(const uint8_t *near, const uint8_t *far, size_t count, uint16_t *to) {
    for (size_t x = 0; x < count; x += ROW_ROUNDING) {
        if (far) {
            blend(near + x, far + x, to + x, 8, 7);
        } else {
            blend(near + x, near + x, to + x, 4, 8);
        }
    }
}

void LEVEL_NAME(upsample_init)(kernels *table) {
    table->upsample = upsample;
}
