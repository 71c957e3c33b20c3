/* JPEG's unstuffing and colour on AVX2. */
#include "kernel/unstuff.h"
#include "kernel/x86/avx2.h"

/* ---- Unstuffing ---- */

ALWAYS_INLINE __m256i find_full(const uint8_t *from) {
    return _mm256_cmpeq_epi8(load_whole(from), _mm256_set1_epi8(-1));
}

ALWAYS_INLINE bool run_has_marker(const uint8_t *from) {
    const __m256i followers =
        _mm256_or_si256(_mm256_and_si256(find_full(from), load_whole(from + 1)),
                        _mm256_and_si256(find_full(from + VECTOR), load_whole(from + VECTOR + 1)));
    return !_mm256_testz_si256(followers, followers);
}

ALWAYS_INLINE uint64_t run_full_bytes(const uint8_t *from) {
    const uint64_t low = (uint32_t)_mm256_movemask_epi8(find_full(from));
    const uint64_t high = (uint32_t)_mm256_movemask_epi8(find_full(from + VECTOR));
    return high << VECTOR | low;
}

ALWAYS_INLINE void run_copy(const uint8_t *from, uint8_t *to) {
    _mm256_storeu_si256((__m256i *)to, load_whole(from));
    _mm256_storeu_si256((__m256i *)(to + VECTOR), load_whole(from + VECTOR));
}

/* ---- Colour ----
 *
 * Each half of a vector makes 16 pixels. They are packed as three sources: the first eight reds
 * and greens, the last eight, and all the blues. */

enum { EARLY, LATE, BLUES, SOURCES };

/* For each third of the output: the bytes that it takes from each source. */
static _Alignas(VECTOR) uint8_t interleaving[3][SOURCES][VECTOR];

static void make_interleaving(void) {
    memset(interleaving, PICK_ZERO, sizeof interleaving);
    for (int byte = 0; byte < 3 * HALF; byte++) {
        const int pixel = byte / 3;
        const int channel = byte % 3;
        uint8_t *const picks = interleaving[byte / HALF][channel == 2 ? BLUES : pixel / 8];
        picks[byte % HALF] = (uint8_t)(channel == 2 ? pixel : 8 * channel + pixel % 8);
        picks[HALF + byte % HALF] = picks[byte % HALF];
    }
}

/* `chroma` is pairs of signed bytes, and the factors are below 256. */
ALWAYS_INLINE __m256i weigh(__m256i chroma, int of_blue, int of_red) {
    return _mm256_maddubs_epi16(_mm256_set1_epi16((int16_t)(of_red << 8 | of_blue)), chroma);
}

ALWAYS_INLINE __m256i scale(__m256i words, int factor) {
    return _mm256_mulhrs_epi16(words, _mm256_set1_epi16((int16_t)factor));
}

/* What green loses. Its factors are even, and their halves are multiplied a byte at a time, so
 * that all stays in 16 bits. No pair of chromas gives a tie, so the sign does not alter rounding.
 */
ALWAYS_INLINE __m256i green_loss(__m256i chroma) {
    const int of_blue = -GREEN_FROM_CB / 2;
    const int of_red = -GREEN_FROM_CR / 2;
    const __m256i high = weigh(chroma, of_blue >> 8, of_red >> 8);
    const __m256i low = weigh(chroma, of_blue & 0xff, of_red & 0xff);
    return scale(_mm256_add_epi16(high, _mm256_srai_epi16(low, 8)), 1 << 8);
}

/* Fills `reds_and_greens` with bytes, and returns the blues as words. For all 256 values, twice the
 * chroma times a quarter of its factor, rounded up, gives what the whole factor gives. */
ALWAYS_INLINE __m256i convert(__m256i luma, __m256i chroma, __m256i *reds_and_greens) {
    const __m256i red_gain = scale(weigh(chroma, 0, 2), DIVIDE_UP(RED_FROM_CR, 4));
    const __m256i blue_gain = scale(weigh(chroma, 2, 0), DIVIDE_UP(BLUE_FROM_CB, 4));
    *reds_and_greens = _mm256_packus_epi16(_mm256_add_epi16(luma, red_gain),
                                           _mm256_sub_epi16(luma, green_loss(chroma)));
    return _mm256_add_epi16(luma, blue_gain);
}

ALWAYS_INLINE __m256i interleave(const __m256i sources[SOURCES], size_t third) {
    __m256i bytes = _mm256_shuffle_epi8(sources[BLUES], load_whole(interleaving[third][BLUES]));
    for (size_t source = third == 2 ? LATE : EARLY; source <= MIN(third, LATE); source++) {
        const __m256i picks = load_whole(interleaving[third][source]);
        bytes = _mm256_or_si256(bytes, _mm256_shuffle_epi8(sources[source], picks));
    }
    return bytes;
}

static void ycbcr_to_rgb(const uint8_t *luma, const uint8_t *blue, const uint8_t *red, size_t count,
                         uint8_t *to) {
    const __m256i zero = _mm256_setzero_si256();
    const __m256i middle = _mm256_set1_epi8(INT8_MIN);
    for (size_t x = 0; x < count; x += VECTOR) {
        const __m256i y = load_whole(luma + x);
        const __m256i cb = _mm256_xor_si256(load_whole(blue + x), middle);
        const __m256i cr = _mm256_xor_si256(load_whole(red + x), middle);
        __m256i sources[SOURCES];
        const __m256i early_blues =
            convert(_mm256_unpacklo_epi8(y, zero), _mm256_unpacklo_epi8(cb, cr), &sources[EARLY]);
        const __m256i late_blues =
            convert(_mm256_unpackhi_epi8(y, zero), _mm256_unpackhi_epi8(cb, cr), &sources[LATE]);
        sources[BLUES] = _mm256_packus_epi16(early_blues, late_blues);
        const __m256i thirds[3] = {interleave(sources, 0), interleave(sources, 1),
                                   interleave(sources, 2)};
        __m256i *const pixels = (__m256i *)(to + 3 * x);
        _mm256_storeu_si256(pixels, low_halves(thirds[0], thirds[1]));
        _mm256_storeu_si256(pixels + 1, _mm256_blend_epi32(thirds[2], thirds[0], 0xf0));
        _mm256_storeu_si256(pixels + 2, high_halves(thirds[1], thirds[2]));
    }
}

void blocks_init_avx2(kernels *table) {
    make_interleaving();
    table->unstuff = unstuff_by_runs;
    table->ycbcr_to_rgb = ycbcr_to_rgb;
    idct_init_avx2(table);
}
