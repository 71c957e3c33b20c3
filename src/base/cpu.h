/* Which instruction sets this CPU has. */
#ifndef STOKER_BASE_CPU_H
#define STOKER_BASE_CPU_H

#include "stoker.h"

typedef enum simd_level {
    SIMD_C,
    SIMD_AVX2,   /* with BMI2, MOVBE and F16C: Haswell, Zen */
    SIMD_AVX512, /* with VBMI, VBMI2 and VNNI: Ice Lake, Zen 4 */
    SIMD_NEON,
    SIMD_LEVEL_COUNT,
} simd_level;

const char *simd_name(simd_level level);
bool simd_available(simd_level level);

/* The best level, or the one that STOKER_SIMD names. After a failure it is plain C. */
stoker_status simd_choose(simd_level *level, stoker_error *error);

#endif
