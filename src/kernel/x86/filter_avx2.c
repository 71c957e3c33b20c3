#include "kernel/kernels.h"

void filter_init_avx2(kernels *table) {
    (void)table;
}
