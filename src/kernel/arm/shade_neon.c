#include "kernel/shade.h"

#include <arm_neon.h>

enum { PIXELS = 8 };

ALWAYS_INLINE int16x4_t four_strengths(const float *pattern, fixed_shading fixed) {
    const float32x4_t scaled = vmulq_n_f32(vld1q_f32(pattern), fixed.scale);
    return vqmovn_s32(vcvtq_s32_f32(vaddq_f32(scaled, vdupq_n_f32(fixed.offset))));
}

ALWAYS_INLINE uint8x8_t shade_levels(uint8x8_t levels, int16x8_t strengths, fixed_shading fixed) {
    const int16x8_t shifted = vreinterpretq_s16_u16(vshll_n_u8(levels, LEVEL_BITS));
    const int16x8_t full = vaddq_s16(vqrdmulhq_n_s16(shifted, fixed.gain), vdupq_n_s16(fixed.lift));
    return vqmovun_s16(vrsraq_n_s16(vreinterpretq_s16_u16(vmovl_u8(levels)),
                                    vqrdmulhq_s16(full, strengths), CHANGE_BITS));
}

static void shade(const shading *how, const uint8_t *from, size_t width, size_t channels,
                  uint8_t *to) {
    if (width < PIXELS || (channels != 1 && channels != 3)) {
        shade_c(how, from, width, channels, to);
        return;
    }
    const fixed_shading fixed = shading_fixed(how);
    const float *const pattern = how->pattern;
    for (size_t next = 0; next < width; next += PIXELS) {
        const size_t x = MIN(next, width - PIXELS);
        const int16x8_t strengths = vcombine_s16(four_strengths(pattern + x, fixed),
                                                 four_strengths(pattern + x + 4, fixed));
        if (channels == 1) {
            vst1_u8(to + x, shade_levels(vld1_u8(from + x), strengths, fixed));
        } else {
            const uint8x8x3_t given = vld3_u8(from + x * 3);
            const uint8x8x3_t shaded = {{shade_levels(given.val[0], strengths, fixed),
                                         shade_levels(given.val[1], strengths, fixed),
                                         shade_levels(given.val[2], strengths, fixed)}};
            vst3_u8(to + x * 3, shaded);
        }
    }
}

void shade_init_neon(kernels *table) {
    table->effect.shade = shade;
}
