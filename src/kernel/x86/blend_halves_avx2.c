#include "kernel/x86/avx2.h"

enum { FLOATS = VECTOR / sizeof(float) };

ALWAYS_INLINE __m256 load_scaled(const uint16_t *from, float share) {
    return _mm256_mul_ps(_mm256_cvtph_ps(load_half(from)), _mm256_set1_ps(share));
}

static void blend_halves(void *own, const void *other, size_t count, blend_shares shares) {
    uint16_t *ours = own;
    const uint16_t *theirs = other;
    for (; count >= FLOATS; count -= FLOATS, ours += FLOATS, theirs += FLOATS) {
        const __m256 sum =
            _mm256_add_ps(load_scaled(theirs, shares.other), load_scaled(ours, shares.own));
        store_half(ours, _mm256_cvtps_ph(sum, _MM_FROUND_TO_NEAREST_INT));
    }
    blend_halves_c(ours, theirs, count, shares);
}

void blend_halves_init_avx2(kernels *table) {
    table->mixing.blend[STOKER_FLOAT16] = blend_halves;
}

/* A batch comes from memory no faster than the loop above takes it. */
void blend_halves_init_avx512(kernels *table) {
    (void)table;
}
