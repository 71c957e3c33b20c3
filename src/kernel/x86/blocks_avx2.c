#include "kernel/kernels.h"

void blocks_init_avx2(kernels *table) {
    (void)table;
}
