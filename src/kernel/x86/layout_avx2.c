#include "kernel/kernels.h"

void layout_init_avx2(kernels *table) {
    (void)table;
}
