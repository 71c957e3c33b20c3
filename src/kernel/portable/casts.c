#include "kernel/kernels.h"

#include <float.h>
#include <math.h>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-signed-char-misuse,cert-str34-c): on types */

/* A loop over `from`, whose statements see each `value` and set its `item`, and `lost`. */
#define EACH_ITEM(From, To, statements)                                                            \
    for (size_t index = 0; index < from.count; index++) {                                          \
        From value;                                                                                \
        To item;                                                                                   \
        memcpy(&value, from.items + index * sizeof value, sizeof value);                           \
        statements;                                                                                \
        ((To *)to)[index] = item;                                                                  \
    }                                                                                              \
    break

#define FROM_INTEGER(From, To, least, beyond)                                                      \
    EACH_ITEM(From, To, item = (To)value;                                                          \
              lost |= ((From)item != value) | ((item > 0) != (value > 0)))

/* Converting a float that is out of range is undefined, so 0 stands in, and then differs. */
#define FROM_FLOAT(From, To, least, beyond)                                                        \
    EACH_ITEM(From, To, const bool inside = (value >= (From)(least)) & (value < (From)(beyond));   \
              item = (To)(inside ? value : 0); lost |= (From)item != value)

#define DEFINE_CAST(name, From, TO_INTEGER)                                                        \
    static bool name(number_run from, stoker_number type, void *restrict to) {                     \
        unsigned lost = 0;                                                                         \
        switch (type) {                                                                            \
        case STOKER_NUMBER_BOOL:                                                                   \
            EACH_ITEM(From, uint8_t, item = value != 0; lost |= (From)item != value);              \
        case STOKER_NUMBER_INT8:                                                                   \
            TO_INTEGER(From, int8_t, -0x1p7, 0x1p7);                                               \
        case STOKER_NUMBER_UINT8:                                                                  \
            TO_INTEGER(From, uint8_t, 0, 0x1p8);                                                   \
        case STOKER_NUMBER_INT16:                                                                  \
            TO_INTEGER(From, int16_t, -0x1p15, 0x1p15);                                            \
        case STOKER_NUMBER_UINT16:                                                                 \
            TO_INTEGER(From, uint16_t, 0, 0x1p16);                                                 \
        case STOKER_NUMBER_INT32:                                                                  \
            TO_INTEGER(From, int32_t, -0x1p31, 0x1p31);                                            \
        case STOKER_NUMBER_UINT32:                                                                 \
            TO_INTEGER(From, uint32_t, 0, 0x1p32);                                                 \
        case STOKER_NUMBER_INT64:                                                                  \
            TO_INTEGER(From, int64_t, -0x1p63, 0x1p63);                                            \
        case STOKER_NUMBER_UINT64:                                                                 \
            TO_INTEGER(From, uint64_t, 0, 0x1p64);                                                 \
        case STOKER_NUMBER_FLOAT32:                                                                \
            EACH_ITEM(From, float, item = (float)value;                                            \
                      lost |= _Generic(value, double                                               \
                                       : overflows((double)value, item), default : 0));            \
        default:                                                                                   \
            EACH_ITEM(From, double, item = (double)value);                                         \
        }                                                                                          \
        return !lost;                                                                              \
    }

ALWAYS_INLINE bool overflows(double value, float rounded) {
    return (fabsf(rounded) > FLT_MAX) & (fabs(value) <= DBL_MAX);
}

DEFINE_CAST(cast_int32, int32_t, FROM_INTEGER)
DEFINE_CAST(cast_int64, int64_t, FROM_INTEGER)
DEFINE_CAST(cast_uint64, uint64_t, FROM_INTEGER)
DEFINE_CAST(cast_float32, float, FROM_FLOAT)
DEFINE_CAST(cast_float64, double, FROM_FLOAT)

/* To one of the five types above, which spares each other type its own loops. */
static number_run widen(number_run from, void *restrict to) {
    stoker_number type = STOKER_NUMBER_INT32;
    switch (from.type) {
    case STOKER_NUMBER_BOOL:
    case STOKER_NUMBER_UINT8:
        EACH_ITEM(uint8_t, int32_t, item = value);
    case STOKER_NUMBER_INT8:
        EACH_ITEM(int8_t, int32_t, item = value);
    case STOKER_NUMBER_INT16:
        EACH_ITEM(int16_t, int32_t, item = value);
    case STOKER_NUMBER_UINT16:
        EACH_ITEM(uint16_t, int32_t, item = value);
    case STOKER_NUMBER_UINT32:
        type = STOKER_NUMBER_INT64;
        EACH_ITEM(uint32_t, int64_t, item = value);
    case STOKER_NUMBER_FLOAT16:
        type = STOKER_NUMBER_FLOAT32;
        EACH_ITEM(uint16_t, float, item = from_float16(value));
    default:
        return from;
    }
    return (number_run){to, type, from.count};
}

#define REPLACE(Type)                                                                              \
    for (size_t index = 0; index < count; index++) {                                               \
        const Type kept = ((Type *)items)[index];                                                  \
        ((Type *)items)[index] = valid[index] ? kept : (Type)item;                                 \
    }

static void replace(uint8_t *restrict items, size_t item_size, size_t count, const uint8_t *valid,
                    uint64_t item) {
    if (item_size == 1) {
        REPLACE(uint8_t)
    } else if (item_size == 2) {
        REPLACE(uint16_t)
    } else if (item_size == 4) {
        REPLACE(uint32_t)
    } else {
        REPLACE(uint64_t)
    }
}

/* NOLINTEND(bugprone-macro-parentheses,bugprone-signed-char-misuse,cert-str34-c) */

static bool cast_unless_half(number_run from, stoker_number type, void *to) {
    _Alignas(CACHE_LINE) uint8_t room[CAST_BLOCK * sizeof(int64_t)];
    const number_run wide = widen(from, room);
    switch (wide.type) {
    case STOKER_NUMBER_INT32:
        return cast_int32(wide, type, to);
    case STOKER_NUMBER_INT64:
        return cast_int64(wide, type, to);
    case STOKER_NUMBER_UINT64:
        return cast_uint64(wide, type, to);
    case STOKER_NUMBER_FLOAT32:
        return cast_float32(wide, type, to);
    default:
        return cast_float64(wide, type, to);
    }
}

/* An inexact float moves to its odd neighbour, so that rounding it again is as rounding once. */
static void round_to_odd(number_run exact, float *restrict rounded) {
    for (size_t index = 0; index < exact.count; index++) {
        double value;
        memcpy(&value, exact.items + index * sizeof value, sizeof value);
        const double near = rounded[index];
        const uint32_t toward_zero = float_bits(rounded[index]) - (fabs(near) > fabs(value));
        rounded[index] = bits_float(toward_zero | (near != value));
    }
}

static bool cast(const float_kernels *floats, number_run from, stoker_number type, uint8_t *to) {
    const bool brain = type == STOKER_NUMBER_BFLOAT16;
    if (type != STOKER_NUMBER_FLOAT16 && !brain) {
        return cast_unless_half(from, type, to);
    }
    _Alignas(CACHE_LINE) float wide[CAST_BLOCK];
    unsigned lost = !cast_unless_half(from, STOKER_NUMBER_FLOAT32, wide);
    if (from.type == STOKER_NUMBER_FLOAT64 && !brain) {
        round_to_odd(from, wide);
    }
    const float least_infinite = brain ? 0x1.ffp127F : 0x1.ffep15F;
    for (size_t index = 0; index < from.count; index++) {
        lost |= (fabsf(wide[index]) >= least_infinite) & (fabsf(wide[index]) <= FLT_MAX);
    }
    floats->store(wide, from.count, brain ? STOKER_BFLOAT16 : STOKER_FLOAT16, to);
    return !lost;
}

#if defined(__AVX2__)

enum { PAGE = 4096, RUNS = 4, RUN_VECTORS = 4, RUN = RUN_VECTORS * sizeof(__m256i) };

/* All the loads come first: one that follows a store to the same place in another page waits. */
ALWAYS_INLINE void stream_runs(const uint8_t *from, uint8_t *to) {
    __m256i vectors[RUNS][RUN_VECTORS];
    for (size_t run = 0; run < RUNS; run++) {
        for (size_t part = 0; part < RUN_VECTORS; part++) {
            vectors[run][part] = _mm256_loadu_si256((const __m256i *)(from + run * PAGE) + part);
        }
    }
    for (size_t run = 0; run < RUNS; run++) {
        for (size_t part = 0; part < RUN_VECTORS; part++) {
            _mm256_stream_si256((__m256i *)(to + run * PAGE) + part, vectors[run][part]);
        }
    }
}

/* Intel's CPUs prefetch within each page, so reading several keeps more lines on their way. On
 * AMD's that is four times as slow as going straight through. */
static void stream(const uint8_t *from, size_t size, uint8_t *to) {
    const size_t pages = (size_t)RUNS * PAGE;
    const bool by_pages = __builtin_cpu_is("intel");
    size_t done = MIN(size, -(uintptr_t)to % CACHE_LINE);
    memcpy(to, from, done);
    for (; by_pages && size - done >= pages; done += pages) {
        for (size_t at = done; at < done + PAGE; at += RUN) {
            stream_runs(from + at, to + at);
        }
    }
    for (; size - done >= CACHE_LINE; done += CACHE_LINE) {
        for (size_t at = done; at < done + CACHE_LINE; at += sizeof(__m256i)) {
            _mm256_stream_si256((__m256i *)(to + at),
                                _mm256_loadu_si256((const __m256i *)(from + at)));
        }
    }
    memcpy(to + done, from + done, size - done);
}

static void end_streams(void) {
    _mm_sfence();
}

#else

static void stream(const uint8_t *from, size_t size, uint8_t *to) {
    memcpy(to, from, size);
}

static void end_streams(void) {
}

#endif

void LEVEL_NAME(casts_init)(kernels *table) {
    table->casts = (cast_kernels){cast, replace, stream, end_streams};
}
