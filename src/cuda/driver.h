/* NVIDIA's driver, and what the process keeps for each GPU that it has used. */
#ifndef STOKER_CUDA_DRIVER_H
#define STOKER_CUDA_DRIVER_H

#include "cuda/symbols.h"

#include <cuda.h>

/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
    X(cuInit) \
    X(cuGetErrorString) \
    X(cuDeviceGet) \
    X(cuDevicePrimaryCtxRetain) \
    X(cuCtxPushCurrent) \
    X(cuCtxPopCurrent) \
    X(cuCtxGetStreamPriorityRange) \
    X(cuThreadExchangeStreamCaptureMode) \
    X(cuModuleLoadData) \
    X(cuModuleGetFunction) \
    X(cuMemHostAlloc) \
    X(cuMemFreeHost) \
    X(cuMemAlloc) \
    X(cuMemFree) \
    X(cuMemcpyHtoDAsync) \
    X(cuStreamCreateWithPriority) \
    X(cuStreamDestroy) \
    X(cuEventCreate) \
    X(cuEventDestroy) \
    X(cuEventRecord) \
    X(cuEventSynchronize) \
    X(cuLaunchKernel)
/* clang-format on */

typedef struct driver_functions {
    DRIVER_FUNCTIONS(DECLARE_SYMBOL)
} driver_functions;

/* Filled in once a card has been opened. */
extern driver_functions driver;

typedef struct card {
    CUcontext context;
    CUfunction unpack;
    CUfunction mix;
    CUstream callers_stream;
} card;

/* It lasts as long as the process. */
stoker_status card_open(int32_t device, const card **opened, stoker_error *error);

/* These surround any use of the driver. In between, a call that would spoil another thread's
 * capture of a CUDA graph does not. */
CUstreamCaptureMode card_enter(const card *self);
void card_leave(CUstreamCaptureMode entered);

/* With the highest priority, so that its short kernels do not wait behind the model's. */
stoker_status stream_create(CUstream *stream, stoker_error *error);

stoker_status driver_status(CUresult result, const char *function, stoker_error *error);

#define DRIVER_CALL(error, function, ...)                                                          \
    driver_status(driver.function(__VA_ARGS__), #function, (error))

#endif
