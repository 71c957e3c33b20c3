#include "kernel/kernels.h"

#include <pthread.h>

#define INIT_FAMILY(family, level) family##_init_##level(table);

void kernels_init(kernels *table, simd_level level) {
    KERNEL_FAMILIES(INIT_FAMILY, c)
#if defined(__x86_64__)
    if (level == SIMD_AVX2 || level == SIMD_AVX512) {
        KERNEL_FAMILIES(INIT_FAMILY, avx2)
    }
    if (level == SIMD_AVX512) {
        KERNEL_FAMILIES(INIT_FAMILY, avx512)
    }
#elif defined(__aarch64__)
    if (level == SIMD_NEON) {
        KERNEL_FAMILIES(INIT_FAMILY, neon)
    }
#else
    (void)level;
#endif
}

static pthread_once_t chosen_once = PTHREAD_ONCE_INIT;
static struct {
    kernels table;
    simd_level level;
    stoker_status status;
    stoker_error error;
} chosen;

static void choose(void) {
    chosen.status = simd_choose(&chosen.level, &chosen.error);
    kernels_init(&chosen.table, chosen.level);
}

const kernels *kernels_get(void) {
    pthread_once(&chosen_once, choose);
    return &chosen.table;
}

stoker_status stoker_simd_level(const char **name, stoker_error *error) {
    pthread_once(&chosen_once, choose);
    *name = simd_name(chosen.level);
    *error = chosen.error;
    return chosen.status;
}
