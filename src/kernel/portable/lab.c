/* Lab, and the maps of tiles. Looking up is scalar, and has loops of its own so that the arithmetic
 * between them vectorises. */
#include "kernel/vectors.h"

enum { RUN = 256, SHORTS = VECTOR / 2 };

/* Keeps a loop scalar. Compilers would build vectors from single loads, or gather; both are slower.
 */
ALWAYS_INLINE void keep_scalar(void) {
    __asm__ volatile("");
}

/* From linear RGB to X, Y and Z as shares of D65's, in 4096ths. Each row sums to 4096. */
static const level_weights to_xyz[3] = {
    {{1777, 1541, 778}, 2048, 12}, {{871, 2929, 296}, 2048, 12}, {{73, 448, 3575}, 2048, 12}};

/* L is 116 y - 16, stretched from 100 to 255. A half rounds, and a half is missing from a root. */
enum { ROOT_HALF = 1 << (LAB_ROOT_BITS - 1), BLACK = (16 * 255 * 2 * ROOT_HALF + 50) / 100 };
static const level_weights roots_to_lab[3] = {
    {{0, 296, 0}, (296 + 1) * ROOT_HALF - BLACK, LAB_ROOT_BITS},
    {{500, -500, 0}, (2 * 128 + 1) * ROOT_HALF, LAB_ROOT_BITS},
    {{0, 200, -200}, (2 * 128 + 1) * ROOT_HALF, LAB_ROOT_BITS}};

static const float from_xyz[3][3] = {{3.079935F, -1.537152F, -0.542783F},
                                     {-0.921234F, 1.875990F, 0.045244F},
                                     {0.052890F, -0.204041F, 1.151152F}};

/* A run's numbers for each channel. */
typedef union short_run {
    int16_t items[3][RUN];
    short_vector vectors[3][RUN / SHORTS];
} short_run;

/* Replaces the channels by three weighted sums of them. */
ALWAYS_INLINE void weigh_run(short_run *run, const level_weights sums[3], size_t count) {
    for (size_t index = 0; index < DIVIDE_UP(count, SHORTS); index++) {
        const short_vector given[3] = {run->vectors[0][index], run->vectors[1][index],
                                       run->vectors[2][index]};
#pragma GCC unroll 3
        for (int plane = 0; plane < 3; plane++) {
            run->vectors[plane][index] = shorts_sum(given, sums[plane]);
        }
    }
}

static void to_lab(const lab_tables *tables, const colour_planes *from, const colour_planes *to) {
    const colour_planes rgb = *from;
    short_run run = {0};
    for (size_t done = 0; done < rgb.count; done += RUN) {
        const size_t count = MIN(rgb.count - done, RUN);
#pragma GCC unroll 4
        for (size_t pixel = 0; pixel < count; pixel++) {
            for (int plane = 0; plane < 3; plane++) {
                run.items[plane][pixel] = tables->linear[rgb.levels[plane][done + pixel]];
            }
            keep_scalar();
        }
        weigh_run(&run, to_xyz, count);
#pragma GCC unroll 4
        for (size_t pixel = 0; pixel < count; pixel++) {
            for (int plane = 0; plane < 3; plane++) {
                run.items[plane][pixel] = tables->root[run.items[plane][pixel]];
            }
            keep_scalar();
        }
        weigh_run(&run, roots_to_lab, count);
        for (int plane = 0; plane < 3; plane++) {
            uint8_t *restrict const levels = to->levels[plane] + done;
            for (size_t pixel = 0; pixel < count; pixel++) {
                const int16_t positive = (int16_t)MAX(run.items[plane][pixel], 0);
                levels[pixel] = (uint8_t)MIN(positive, UINT8_MAX);
            }
        }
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
