/* Medians of uint8: networks of exchanges for small windows, and counts of levels for the rest. */
#include "kernel/kernels.h"

/* Given a count, Clang unrolls before it inlines, when the loop's own count is still unknown. */
#if defined(STOKER_SANITIZED)
#define UNROLLED /* it would take long to compile */
#elif defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 128")
#endif

/* Puts the lesser of two items at the first place, and the greater at the second. */
typedef uint8_t exchange[2];

/* Batcher's odd-even networks. For a window of side n, `sort` sorts a row's n items, `pair` merges
 * two sorted rows, and `middle` finds the middle n + 1 items of the (n - 1) / 2 merged pairs. */
static const exchange sort_3[] = {{1, 2}, {0, 1}, {1, 2}};
static const exchange pair_3[] = {{0, 3}, {2, 5}, {2, 3}, {1, 4}, {1, 2}, {3, 4}};
static const exchange sort_5[] = {{0, 1}, {3, 4}, {2, 3}, {3, 4}, {0, 2},
                                  {2, 4}, {1, 3}, {1, 2}, {3, 4}};
static const exchange pair_5[] = {{0, 5}, {4, 9}, {4, 5}, {2, 7}, {2, 4}, {5, 7}, {1, 6},
                                  {3, 8}, {3, 6}, {1, 2}, {3, 4}, {5, 6}, {7, 8}};
static const exchange middle_5[] = {
    {0, 10}, {8, 18},  {8, 10}, {4, 14},  {4, 8},  {10, 14}, {2, 12}, {6, 16},  {6, 12},
    {6, 8},  {10, 12}, {1, 11}, {9, 19},  {9, 11}, {5, 15},  {5, 9},  {11, 15}, {3, 13},
    {7, 17}, {7, 13},  {7, 9},  {11, 13}, {7, 8},  {9, 10},  {11, 12}};
static const exchange sort_7[] = {{1, 2}, {0, 1}, {1, 2}, {3, 4}, {5, 6}, {3, 5}, {4, 6}, {4, 5},
                                  {0, 3}, {2, 5}, {2, 3}, {1, 4}, {4, 6}, {1, 2}, {3, 4}, {5, 6}};
static const exchange pair_7[] = {{0, 7},  {4, 11}, {4, 7}, {2, 9},  {6, 13}, {6, 9},  {2, 4},
                                  {6, 7},  {9, 11}, {1, 8}, {5, 12}, {5, 8},  {3, 10}, {3, 5},
                                  {8, 10}, {1, 2},  {3, 4}, {5, 6},  {7, 8},  {9, 10}, {11, 12}};
static const exchange middle_7[] = {
    {0, 14},  {8, 22},  {8, 14},  {4, 18},  {12, 26}, {12, 18}, {4, 8},   {12, 14}, {18, 22},
    {2, 16},  {10, 24}, {10, 16}, {6, 20},  {6, 10},  {16, 20}, {2, 4},   {6, 8},   {10, 12},
    {14, 16}, {18, 20}, {22, 24}, {1, 15},  {9, 23},  {9, 15},  {5, 19},  {13, 27}, {13, 19},
    {5, 9},   {13, 15}, {19, 23}, {3, 17},  {11, 25}, {11, 17}, {7, 21},  {7, 11},  {17, 21},
    {3, 5},   {7, 9},   {11, 13}, {15, 17}, {19, 21}, {23, 25}, {3, 4},   {5, 6},   {7, 8},
    {9, 10},  {11, 12}, {13, 14}, {15, 16}, {17, 18}, {19, 20}, {21, 22}, {23, 24}, {16, 28},
    {8, 36},  {24, 36}, {24, 28}, {4, 32},  {20, 32}, {12, 40}, {12, 20}, {20, 24}, {18, 30},
    {10, 38}, {26, 38}, {10, 18}, {26, 30}, {6, 34},  {22, 34}, {14, 22}, {14, 18}, {22, 26},
    {18, 20}, {22, 24}, {17, 29}, {9, 37},  {25, 37}, {9, 17},  {25, 29}, {5, 33},  {21, 33},
    {13, 41}, {13, 21}, {13, 17}, {21, 25}, {3, 31},  {19, 31}, {11, 39}, {27, 39}, {11, 19},
    {27, 31}, {7, 35},  {23, 35}, {15, 23}, {15, 19}, {23, 27}, {15, 17}, {19, 21}, {23, 25},
    {17, 18}, {19, 20}, {21, 22}, {23, 24}};

enum { MOST_SHARED = LARGEST_MEDIAN_NETWORK * (LARGEST_MEDIAN_NETWORK - 1) };

/* Unrolled, so that each item is a register, and the loop around it is vectorised. */
ALWAYS_INLINE void run_network(const exchange *network, size_t length, uint8_t *items) {
    UNROLLED
    for (size_t index = 0; index < length; index++) {
        const uint8_t first = items[network[index][0]];
        const uint8_t second = items[network[index][1]];
        items[network[index][0]] = MIN(first, second);
        items[network[index][1]] = MAX(first, second);
    }
}

#define RUN_NETWORK(network, items) run_network(network, COUNT_OF(network), items)
#define RUN_SIZED(kind, size, items)                                                               \
    ((size) == 3   ? RUN_NETWORK(kind##_3, items)                                                  \
     : (size) == 5 ? RUN_NETWORK(kind##_5, items)                                                  \
                   : RUN_NETWORK(kind##_7, items))

/* A sorted line has ROW_ROUNDING items of each rank in turn. */
ALWAYS_INLINE void sort_line(const uint8_t *restrict from, size_t channels, size_t size,
                             size_t count, uint8_t *restrict sorted) {
    for (size_t first = 0; first < count; first += ROW_ROUNDING) {
        for (size_t x = 0; x < ROW_ROUNDING; x++) {
            uint8_t items[LARGEST_MEDIAN_NETWORK] = {0};
            UNROLLED
            for (size_t place = 0; place < size; place++) {
                items[place] = from[first + x + place * channels];
            }
            RUN_SIZED(sort, size, items);
            UNROLLED
            for (size_t rank = 0; rank < size; rank++) {
                sorted[first * size + rank * ROW_ROUNDING + x] = items[rank];
            }
        }
    }
}

static void sort_across(const uint8_t *from, size_t channels, int32_t size, size_t count,
                        uint8_t *sorted) {
    if (size == 3) {
        sort_line(from, channels, 3, count, sorted);
    } else if (size == 5) {
        sort_line(from, channels, 5, count, sorted);
    } else {
        sort_line(from, channels, 7, count, sorted);
    }
}

/* The median of `size` + 1 sorted items and one more sorted row. */
ALWAYS_INLINE uint8_t median_with(const uint8_t *middle, const uint8_t *row, size_t size) {
    uint8_t median = middle[size];
    UNROLLED
    for (size_t rank = 0; rank < size; rank++) {
        const uint8_t own = row[(size - 1 - rank) * ROW_ROUNDING];
        const uint8_t greater = MAX(middle[rank], own);
        median = MIN(median, greater);
    }
    return median;
}

/* Two windows share all rows but one, and only the middle of what they share can be a median. */
ALWAYS_INLINE void select_run(const uint8_t *const *rows, size_t size, uint8_t *restrict upper,
                              uint8_t *restrict lower) {
    const size_t shared = size * (size - 1);
    for (size_t x = 0; x < ROW_ROUNDING; x++) {
        uint8_t items[MOST_SHARED] = {0};
        UNROLLED
        for (size_t row = 1; row < size; row++) {
            UNROLLED
            for (size_t rank = 0; rank < size; rank++) {
                items[(row - 1) * size + rank] = rows[row][rank * ROW_ROUNDING + x];
            }
        }
        UNROLLED
        for (size_t pair = 0; pair < size / 2; pair++) {
            RUN_SIZED(pair, size, items + 2 * size * pair);
        }
        if (size == 5) {
            RUN_NETWORK(middle_5, items);
        } else if (size == 7) {
            RUN_NETWORK(middle_7, items);
        }
        const uint8_t *const middle = items + (shared - size - 1) / 2;
        upper[x] = median_with(middle, rows[0] + x, size);
        lower[x] = median_with(middle, rows[size] + x, size);
    }
}

ALWAYS_INLINE void select_lines(const void *const *sorted, size_t size, size_t count,
                                uint8_t *upper, uint8_t *lower) {
    for (size_t first = 0; first < count; first += ROW_ROUNDING) {
        const uint8_t *rows[LARGEST_MEDIAN_NETWORK + 1];
        UNROLLED
        for (size_t row = 0; row <= size; row++) {
            rows[row] = (const uint8_t *)sorted[row] + first * size;
        }
        select_run(rows, size, upper + first, lower + first);
    }
}

static void select_down(const void *const *sorted, int32_t size, size_t count,
                        uint8_t *restrict upper, uint8_t *restrict lower) {
    if (size == 3) {
        select_lines(sorted, 3, count, upper, lower);
    } else if (size == 5) {
        select_lines(sorted, 5, count, upper, lower);
    } else {
        select_lines(sorted, 7, count, upper, lower);
    }
}

/* Zeros, and then ones: from RANK_LEVELS - n on, these are the counts of one item of level n. */
static uint8_t stair[2 * RANK_LEVELS];

static void rank_columns(const uint8_t *entering, const uint8_t *leaving, size_t count,
                         uint8_t *restrict columns) {
    for (size_t item = 0; item < count; item++, columns += RANK_LEVELS) {
        const uint8_t *const added = stair + RANK_LEVELS - entering[item];
        const uint8_t *const removed = leaving ? stair + RANK_LEVELS - leaving[item] : stair;
        for (size_t level = 0; level < RANK_LEVELS; level++) {
            columns[level] = (uint8_t)(columns[level] + added[level] - removed[level]);
        }
    }
}

static void rank_windows(const uint8_t *restrict columns, size_t channels, int32_t size,
                         size_t width, uint8_t *restrict to) {
    const size_t step = channels * RANK_LEVELS;
    /* The counts start below zero, so that the sign says whether a level is under the median. */
    int16_t window[RANK_LEVELS];
    for (size_t level = 0; level < RANK_LEVELS; level++) {
        window[level] = (int16_t)(-(size * size + 1) / 2);
    }
    const uint8_t *entering = columns;
    for (int32_t column = 1; column < size; column++, entering += step) {
        for (size_t level = 0; level < RANK_LEVELS; level++) {
            window[level] = (int16_t)(window[level] + entering[level]);
        }
    }
    for (size_t x = 0; x < width; x++) {
        uint16_t under = 0;
        for (size_t level = 0; level < RANK_LEVELS; level++) {
            const uint16_t count = (uint16_t)(window[level] + entering[x * step + level]);
            under = (uint16_t)(under + (count >> 15));
            window[level] = (int16_t)(count - columns[x * step + level]);
        }
        to[x * channels] = (uint8_t)under;
    }
}

void LEVEL_NAME(median_init)(kernels *table) {
    memset(stair + RANK_LEVELS, 1, RANK_LEVELS);
    table->stencil.sort_across = sort_across;
    table->stencil.select_down = select_down;
    table->stencil.rank_columns = rank_columns;
    table->stencil.rank_windows = rank_windows;
}
