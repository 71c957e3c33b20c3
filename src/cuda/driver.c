#include "cuda/driver.h"

#include "base/numbers.h"

#include <pthread.h>

enum { MOST_CARDS = 256 };

/* In embedded.c. */
extern const uint8_t stoker_cuda_kernels[];

driver_functions driver;

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static bool started;
static card cards[MOST_CARDS];

stoker_status driver_status(CUresult result, const char *function, stoker_error *error) {
    if (result == CUDA_SUCCESS) {
        return STOKER_OK;
    }
    const char *text = NULL;
    driver.cuGetErrorString(result, &text);
    return FAIL(error, result == CUDA_ERROR_OUT_OF_MEMORY ? STOKER_NO_MEMORY : STOKER_DEVICE,
                "CUDA error %d in %s: %s", (int)result, function, text ? text : "unknown");
}

CUstreamCaptureMode card_enter(const card *self) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuCtxPushCurrent(self->context);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void card_leave(CUstreamCaptureMode entered) {
    CUcontext left = NULL;
    driver.cuThreadExchangeStreamCaptureMode(&entered);
    driver.cuCtxPopCurrent(&left);
}

stoker_status stream_create(CUstream *stream, stoker_error *error) {
    int lowest = 0;
    int highest = 0;
    RETURN_IF_FAILED(DRIVER_CALL(error, cuCtxGetStreamPriorityRange, &lowest, &highest));
    return DRIVER_CALL(error, cuStreamCreateWithPriority, stream, CU_STREAM_NON_BLOCKING, highest);
}

static stoker_status start_driver(stoker_error *error) {
    static const char *const names[] = {DRIVER_FUNCTIONS(NAME_SYMBOL)};
    stoker_error cause;
    if (symbols_load("libcuda.so.1", names, COUNT_OF(names), &driver, &cause) != STOKER_OK) {
        return FAIL(error, STOKER_DEVICE, "NVIDIA's driver is missing: %.200s", cause.message);
    }
    RETURN_IF_FAILED(DRIVER_CALL(error, cuInit, 0));
    started = true;
    return STOKER_OK;
}

static stoker_status equip(card *self, stoker_error *error) {
    CUmodule module = NULL;
    stoker_error cause;
    if (DRIVER_CALL(&cause, cuModuleLoadData, &module, stoker_cuda_kernels) != STOKER_OK) {
        return FAIL(error, STOKER_DEVICE,
                    "Stoker's kernels, built with CUDA %d, do not load; build it with an nvcc that "
                    "suits this GPU and its driver (%.120s)",
                    CUDA_VERSION / 1000, cause.message);
    }
    RETURN_IF_FAILED(
        DRIVER_CALL(error, cuModuleGetFunction, &self->unpack, module, "stoker_unpack"));
    RETURN_IF_FAILED(
        DRIVER_CALL(error, cuModuleGetFunction, &self->mix, module, "stoker_mix_stack"));
    return stream_create(&self->callers_stream, error);
}

static stoker_status start_card(int32_t number, stoker_error *error) {
    card made = {0};
    CUdevice device = 0;
    RETURN_IF_FAILED(started ? STOKER_OK : start_driver(error));
    RETURN_IF_FAILED(DRIVER_CALL(error, cuDeviceGet, &device, number));
    RETURN_IF_FAILED(DRIVER_CALL(error, cuDevicePrimaryCtxRetain, &made.context, device));
    const CUstreamCaptureMode entered = card_enter(&made);
    const stoker_status status = equip(&made, error);
    card_leave(entered);
    if (status == STOKER_OK) {
        cards[number] = made;
    }
    return status;
}

stoker_status card_open(int32_t device, const card **opened, stoker_error *error) {
    if (device < 0 || device >= MOST_CARDS) {
        return FAIL(error, STOKER_INVALID, "there is no GPU %d", device);
    }
    pthread_mutex_lock(&opening);
    const stoker_status status = cards[device].context ? STOKER_OK : start_card(device, error);
    pthread_mutex_unlock(&opening);
    *opened = &cards[device];
    return status;
}
