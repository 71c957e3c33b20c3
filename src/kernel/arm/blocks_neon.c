#include "kernel/kernels.h"

void blocks_init_neon(kernels *table) {
    (void)table;
}
