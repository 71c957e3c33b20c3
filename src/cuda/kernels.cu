/* The kernels' entry points. They become one fat binary, which embedded.c holds. */
#include "cuda/mix.h"
#include "cuda/unpack.h"

ALWAYS_INLINE uint64_t thread_in_row() {
    return (uint64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

/* A row of blocks for each task. */
extern "C" __global__ void stoker_unpack(const unpack_task *tasks) {
    const unpack_task task = tasks[blockIdx.y];
    unpack_share(&task, thread_in_row(), (uint64_t)gridDim.x * blockDim.x);
}

extern "C" __global__ void stoker_mix_stack(const mix_task task) {
    mix_share(&task, thread_in_row(), (uint64_t)gridDim.x * blockDim.x);
}
