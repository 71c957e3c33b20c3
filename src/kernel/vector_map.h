/* Looks a vector of levels up in a map of 256 bytes, at the levels that can shuffle bytes. */
#ifndef STOKER_KERNEL_VECTOR_MAP_H
#define STOKER_KERNEL_VECTOR_MAP_H

#include "kernel/vectors.h"

#if defined(__AVX512BW__) || defined(EMULATED_AVX512)

typedef struct vector_map {
    __m512i quarters[4];
} vector_map;

ALWAYS_INLINE vector_map vector_map_of(const uint8_t *entries) {
    vector_map map;
    memcpy(&map, entries, sizeof map);
    return map;
}

ALWAYS_INLINE byte_vector vector_map_apply(const vector_map *map, byte_vector given) {
    const __m512i levels = (__m512i)given;
    const __m512i dark = _mm512_permutex2var_epi8(map->quarters[0], levels, map->quarters[1]);
    const __m512i light = _mm512_permutex2var_epi8(map->quarters[2], levels, map->quarters[3]);
    return (byte_vector)_mm512_mask_blend_epi8(_mm512_movepi8_mask(levels), dark, light);
}

#elif defined(__AVX2__)

enum { MAP_PIECES = 8 };

/* For the dark and the light half: each 16 entries, exclusive-ored with the 16 before them. */
typedef struct vector_map {
    __m256i changes[2][MAP_PIECES];
} vector_map;

ALWAYS_INLINE vector_map vector_map_of(const uint8_t *entries) {
    vector_map map;
    for (int half = 0; half < 2; half++) {
        __m256i before = _mm256_setzero_si256();
        for (int piece = 0; piece < MAP_PIECES; piece++, entries += HALF) {
            map.changes[half][piece] = load_twice(entries) ^ before;
            before = load_twice(entries);
        }
    }
    return map;
}

/* A negative pick gives zero, so a level collects the changes up to its own piece. */
ALWAYS_INLINE byte_vector vector_map_apply(const vector_map *map, byte_vector levels) {
    byte_vector picks = levels & INT8_MAX;
    __m256i dark = _mm256_setzero_si256();
    __m256i light = _mm256_setzero_si256();
#pragma GCC unroll 8
    for (int piece = 0; piece < MAP_PIECES; piece++, picks -= (uint8_t)HALF) {
        dark ^= _mm256_shuffle_epi8(map->changes[0][piece], (__m256i)picks);
        light ^= _mm256_shuffle_epi8(map->changes[1][piece], (__m256i)picks);
    }
    return (byte_vector)_mm256_blendv_epi8(dark, light, (__m256i)levels);
}

#elif defined(__aarch64__)

typedef struct vector_map {
    uint8x16x4_t quarters[4];
} vector_map;

ALWAYS_INLINE vector_map vector_map_of(const uint8_t *entries) {
    vector_map map;
    memcpy(&map, entries, sizeof map);
    return map;
}

/* A pick that is out of range leaves its byte as it was. */
ALWAYS_INLINE byte_vector vector_map_apply(const vector_map *map, byte_vector levels) {
    uint8x16_t mapped = vqtbl4q_u8(map->quarters[0], levels);
    mapped = vqtbx4q_u8(mapped, map->quarters[1], levels - 64);
    mapped = vqtbx4q_u8(mapped, map->quarters[2], levels - 128);
    return vqtbx4q_u8(mapped, map->quarters[3], levels - 192);
}

#endif

#endif
