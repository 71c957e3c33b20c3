/* The operations that x86/stencil_avx2.c describes, on NEON. */
#include "kernel/kernels.h"

#include <arm_neon.h>

enum { WORDS = 8 };

typedef int16x8_t words;

typedef struct totals {
    int32x4_t low;
    int32x4_t high;
} totals;

#define splat vdupq_n_s16
#define times_fraction vqrdmulhq_s16
#define multiply_high(a, b) vshrq_n_s16(vqdmulhq_s16(a, b), 1)
#define least vminq_s16
#define most vmaxq_s16
#define magnitude vabsq_s16
#define both_bits vandq_s16
#define differing_bits veorq_s16
#define sign_bits(items) vshrq_n_s16(items, 15)
#define add vaddq_s16
#define subtract vsubq_s16
#define multiply vmulq_s16
#define load_words vld1q_s16
#define store_words vst1q_s16
#define load_levels(from) vreinterpretq_s16_u16(vmovl_u8(vld1_u8(from)))
#define load_pair_sums(from) vreinterpretq_s16_u16(vpaddlq_u8(vld1q_u8(from)))
#define load_eight vld1q_s16
#define store_eights(to, step, items) vst1q_s16(to, items)
#define zip_low vzip1q_s16
#define zip_high vzip2q_s16

ALWAYS_INLINE words pick_bytes(words items, words picks) {
    return vreinterpretq_s16_u8(
        vqtbl1q_u8(vreinterpretq_u8_s16(items), vreinterpretq_u8_s16(picks)));
}

ALWAYS_INLINE void store_levels(uint8_t *to, words first, words second) {
    vst1q_u8(to, vqmovun_high_s16(vqmovun_s16(first), second));
}

ALWAYS_INLINE totals splat_totals(int32_t value) {
    return (totals){vdupq_n_s32(value), vdupq_n_s32(value)};
}

ALWAYS_INLINE totals add_products(totals sums, words a, words b, int16_t of_a, int16_t of_b) {
    return (totals){
        vmlal_n_s16(vmlal_n_s16(sums.low, vget_low_s16(a), of_a), vget_low_s16(b), of_b),
        vmlal_high_n_s16(vmlal_high_n_s16(sums.high, a, of_a), b, of_b)};
}

ALWAYS_INLINE words narrow(totals sums, int32_t shift) {
    const int32x4_t bits = vdupq_n_s32(-shift);
    return vqmovn_high_s32(vqmovn_s32(vshlq_s32(sums.low, bits)), vshlq_s32(sums.high, bits));
}

ALWAYS_INLINE int16x4_t blend_half(int16x4_t start, int16x4_t end, float factor) {
    const float32x4_t gone = vmulq_n_f32(vcvtq_f32_s32(vsubl_s16(end, start)), factor);
    return vqmovn_s32(vcvtq_s32_f32(vaddq_f32(vcvtq_f32_s32(vmovl_s16(start)), gone)));
}

ALWAYS_INLINE words blend_words(words start, words end, float factor) {
    return vcombine_s16(blend_half(vget_low_s16(start), vget_low_s16(end), factor),
                        blend_half(vget_high_s16(start), vget_high_s16(end), factor));
}

#include "kernel/fdct_loops.h"

void stencil_init_neon(kernels *table) {
    use_stencil_loops(&table->stencil);
    use_fdct_loops(&table->stencil);
}
