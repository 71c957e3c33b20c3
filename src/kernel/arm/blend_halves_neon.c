#include "kernel/kernels.h"

#include <arm_neon.h>

enum { FLOATS = 4 };

ALWAYS_INLINE float32x4_t load_scaled(const uint16_t *from, float share) {
    return vmulq_n_f32(vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))), share);
}

static void blend_halves(void *own, const void *other, size_t count, blend_shares shares) {
    uint16_t *const ours = own;
    const uint16_t *const theirs = other;
    size_t done = 0;
    for (; done + FLOATS <= count; done += FLOATS) {
        const float32x4_t sum = vaddq_f32(load_scaled(theirs + done, shares.other),
                                          load_scaled(ours + done, shares.own));
        vst1_u16(ours + done, vreinterpret_u16_f16(vcvt_f16_f32(sum)));
    }
    blend_halves_c(ours + done, theirs + done, count - done, shares);
}

void blend_halves_init_neon(kernels *table) {
    table->mixing.blend[STOKER_FLOAT16] = blend_halves;
}
