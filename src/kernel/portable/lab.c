/* Lab, and the maps of tiles. Looking up is scalar, and has loops of its own so that the arithmetic
 * between them vectorises. */
#include "kernel/kernels.h"

enum { RUN = 256 };

/* Keeps a loop scalar. Compilers would build vectors from single loads, or gather; both are slower.
 */
ALWAYS_INLINE void keep_scalar(void) {
    __asm__ volatile("");
}

/* From linear RGB to X, Y and Z as shares of D65's, in 4096ths. Each row sums to 4096. */
static const int16_t to_xyz[3][3] = {{1777, 1541, 778}, {871, 2929, 296}, {73, 448, 3575}};

static const float from_xyz[3][3] = {{3.079935F, -1.537152F, -0.542783F},
                                     {-0.921234F, 1.875990F, 0.045244F},
                                     {0.052890F, -0.204041F, 1.151152F}};

ALWAYS_INLINE uint8_t descale_root(int32_t sum) {
    const int32_t level = (sum + (1 << (LAB_ROOT_BITS - 1))) >> LAB_ROOT_BITS;
    return (uint8_t)CLAMP(level, 0, UINT8_MAX);
}

ALWAYS_INLINE void roots_to_lab(uint16_t roots[3][RUN], size_t count, uint8_t *restrict lightness,
                                uint8_t *restrict a, uint8_t *restrict b) {
    /* L is 116 y - 16, stretched from 100 to 255. */
    enum { GAIN = 296, BLACK = ((16 * 255 << LAB_ROOT_BITS) + 50) / 100, GREY = 128 << 15 };
    for (size_t pixel = 0; pixel < count; pixel++) {
        const int32_t y = roots[1][pixel];
        lightness[pixel] = descale_root(GAIN * y - BLACK);
        a[pixel] = descale_root(500 * (roots[0][pixel] - y) + GREY);
        b[pixel] = descale_root(200 * (y - roots[2][pixel]) + GREY);
    }
}

static void to_lab(const lab_tables *tables, const colour_planes *from, const colour_planes *to) {
    for (size_t done = 0; done < from->count; done += RUN) {
        const size_t count = MIN(from->count - done, RUN);
        _Alignas(CACHE_LINE) int16_t linear[3][RUN];
        _Alignas(CACHE_LINE) uint16_t xyz[3][RUN];
        const colour_planes rgb = *from;
#pragma GCC unroll 2
        for (size_t pixel = 0; pixel < count; pixel++) {
            for (int plane = 0; plane < 3; plane++) {
                linear[plane][pixel] = (int16_t)tables->linear[rgb.levels[plane][done + pixel]];
            }
            keep_scalar();
        }
        for (size_t pixel = 0; pixel < count; pixel++) {
            for (int plane = 0; plane < 3; plane++) {
                const int16_t *const row = to_xyz[plane];
                const int32_t sum = row[0] * linear[0][pixel] + row[1] * linear[1][pixel] +
                                    row[2] * linear[2][pixel];
                xyz[plane][pixel] = (uint16_t)((sum + 2048) >> 12);
            }
        }
#pragma GCC unroll 2
        for (size_t pixel = 0; pixel < count; pixel++) {
            for (int plane = 0; plane < 3; plane++) {
                xyz[plane][pixel] = tables->root[xyz[plane][pixel]];
            }
            keep_scalar();
        }
        roots_to_lab(xyz, count, to->levels[0] + done, to->levels[1] + done, to->levels[2] + done);
    }
}

/* The cube, but a tangent to it near black. GCC would make a branch of a choice between floats. */
ALWAYS_INLINE float undo_root(float root) {
    const float both[2] = {(root - 4.0F / 29) * (108.0F / 841), root * root * root};
    int32_t bits[2];
    memcpy(&bits[0], &both[0], sizeof *bits);
    memcpy(&bits[1], &both[1], sizeof *bits);
    const int32_t dark = -(root < 6.0F / 29);
    const int32_t chosen = (bits[0] & dark) | (bits[1] & ~dark);
    float light;
    memcpy(&light, &chosen, sizeof light);
    return light;
}

static void from_lab(const lab_tables *tables, const colour_planes *planes) {
    const colour_planes lab = *planes;
    for (size_t done = 0; done < lab.count; done += RUN) {
        const size_t count = MIN(lab.count - done, RUN);
        _Alignas(CACHE_LINE) int32_t linear[3][RUN];
        for (size_t pixel = 0; pixel < count; pixel++) {
            const float root =
                (float)lab.levels[0][done + pixel] * (100.0F / 255 / 116) + 4.0F / 29;
            const float x = undo_root(root + (float)(lab.levels[1][done + pixel] - 128) * 0.002F);
            const float y = undo_root(root);
            const float z = undo_root(root - (float)(lab.levels[2][done + pixel] - 128) * 0.005F);
            for (int plane = 0; plane < 3; plane++) {
                const float *const row = from_xyz[plane];
                const int32_t light =
                    (int32_t)(row[0] * LAB_ENCODED_WHITE * x + row[1] * LAB_ENCODED_WHITE * y +
                              row[2] * LAB_ENCODED_WHITE * z + 0.5F);
                linear[plane][pixel] = CLAMP(light, 0, LAB_ENCODED_WHITE);
            }
        }
#pragma GCC unroll 2
        for (size_t pixel = 0; pixel < count; pixel++) {
            for (int plane = 0; plane < 3; plane++) {
                lab.levels[plane][done + pixel] = tables->encoded[linear[plane][pixel]];
            }
            keep_scalar();
        }
    }
}

ALWAYS_INLINE float between(uint32_t pair, float share) {
    return (float)(int32_t)(pair & 0xff) * (1 - share) + (float)(int32_t)(pair >> 8 & 0xff) * share;
}

static void map_between_tiles(const tile_row *given, uint8_t *restrict levels) {
    const tile_row row = *given;
    for (size_t done = 0; done < row.count; done += RUN) {
        const size_t count = MIN(row.count - done, RUN);
        _Alignas(CACHE_LINE) uint32_t corners[RUN];
#pragma GCC unroll 4
        for (size_t pixel = 0; pixel < count; pixel++) {
            corners[pixel] = row.corners[(uint32_t)row.starts[done + pixel] + levels[done + pixel]];
            keep_scalar();
        }
        for (size_t pixel = 0; pixel < count; pixel++) {
            const float upper = between(corners[pixel], row.across[done + pixel]);
            const float lower = between(corners[pixel] >> 16, row.across[done + pixel]);
            levels[done + pixel] =
                (uint8_t)round_to_even(upper * (1 - row.down) + lower * row.down);
        }
    }
}

void LEVEL_NAME(lab_init)(kernels *table) {
    table->colour.to_lab = to_lab;
    table->colour.from_lab = from_lab;
    table->colour.map_between_tiles = map_between_tiles;
}
