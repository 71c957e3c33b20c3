/* One way onto the GPU: a stream, with the memory and the decoder that go with it. One thread uses
 * it at a time, inside the card. */
#ifndef STOKER_CUDA_CONVEYOR_H
#define STOKER_CUDA_CONVEYOR_H

#include "cuda/delivery.h"
#include "cuda/gpu_jpeg.h"

/* All zeros but the first two is one that has not been started. */
typedef struct conveyor {
    const card *gpu;
    stoker_allocator pinned;
    CUstream stream;
    CUevent event;
    gpu_jpeg *jpeg; /* may be NULL */
    CUdeviceptr scratch;
    _Atomic uint64_t scratch_size;
    _Atomic uint64_t decoded;
} conveyor;

/* Release it whether or not this fails. `nvjpeg` may be NULL. */
stoker_status conveyor_start(conveyor *self, const char *nvjpeg, stoker_error *error);
void conveyor_release(conveyor *self);

/* Sleeps until a stream has done its work so far. */
stoker_status conveyor_await(conveyor *self, CUstream stream, stoker_error *error);

/* Returns once the device has no more use for the delivery's memory, also after a failure. */
stoker_status conveyor_deliver(conveyor *self, const stoker_delivery *delivery,
                               stoker_error *error);

#endif
