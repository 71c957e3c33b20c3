#include "base/cpu.h"

#include "base/status.h"

#include <stdlib.h>
#include <string.h>

const char *simd_name(simd_level level) {
    static const char *const names[SIMD_LEVEL_COUNT] = {"c", "avx2", "avx512", "neon"};
    return names[level];
}

bool simd_available(simd_level level) {
    switch (level) {
#if defined(__x86_64__)
    case SIMD_AVX2:
        /* Every CPU with these two also has MOVBE and F16C, which Clang 14 cannot ask about. */
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
    case SIMD_AVX512:
        return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vbmi") &&
               __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vnni");
#elif defined(__aarch64__)
    case SIMD_NEON:
#endif
    case SIMD_C:
        return true;
    default:
        return false;
    }
}

stoker_status simd_choose(simd_level *level, stoker_error *error) {
    const char *const forced = getenv("STOKER_SIMD");
    const bool any = !forced || !*forced;
    for (int candidate = SIMD_LEVEL_COUNT - 1; candidate >= 0; candidate--) {
        *level = (simd_level)candidate;
        if (simd_available(*level) && (any || strcmp(forced, simd_name(*level)) == 0)) {
            return STOKER_OK;
        }
    }
    return FAIL(error, STOKER_INVALID,
                "STOKER_SIMD=%.40s is not a level that this CPU has; the levels are c, avx2, "
                "avx512 and neon",
                forced);
}
