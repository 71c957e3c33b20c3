#include "kernel/gather.h"

/* AVX2's serve. They wait for their scattered loads, which wider vectors do not make fewer, and the
 * gather instructions are slow on AMD's CPUs and on Intel's that are patched against Downfall. */
void gather_init_avx512(kernels *table) {
    gather_init_avx2(table);
}
