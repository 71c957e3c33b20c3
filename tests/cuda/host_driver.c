/* A libcuda whose device is the host, and whose kernels are the same bodies compiled as C.
 *
 * A stream does nothing until it is waited for, so memory that is reused too early shows. */
#include "host_driver.h"

#include "check.h"
#include "cuda/mix.h"

#include <stdatomic.h>

typedef struct queued {
    void (*run)(void *argument);
    void *argument;
    struct queued *next;
} queued;

struct CUstream_st {
    queued *first;
    queued **end;
};

struct CUevent_st {
    CUstream stream;
};

struct CUfunc_st {
    const char *name;
    size_t argument_size;
};

static struct CUfunc_st kernels[] = {{"stoker_unpack", sizeof(unpack_task *)},
                                     {"stoker_mix_stack", sizeof(mix_task)}};

static _Atomic int64_t live_objects;
static _Atomic int64_t calls_before_failure = -1;
static _Thread_local int contexts;

int64_t host_driver_live_objects(void) {
    return live_objects;
}

void host_driver_fail_after(int64_t calls) {
    calls_before_failure = calls;
}

static bool fails(void) {
    CHECK(contexts > 0);
    return calls_before_failure-- == 0;
}

static void *copy_of(const void *given, size_t size) {
    void *const copy = malloc(size);
    CHECK(copy);
    return memcpy(copy, given, size);
}

void host_driver_queue(CUstream stream, void (*run)(void *argument), void *argument) {
    *stream->end = copy_of(&(queued){run, argument, NULL}, sizeof(queued));
    stream->end = &(*stream->end)->next;
}

static CUresult make_object(void **made, size_t size) {
    if (fails()) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    CHECK(posix_memalign(made, 256, size) == 0);
    live_objects++;
    return CUDA_SUCCESS;
}

static CUresult free_object(void *object) {
    CHECK(contexts > 0 && object);
    free(object);
    live_objects--;
    return CUDA_SUCCESS;
}

static void *pointer_to(CUdeviceptr address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

typedef struct copying {
    void *to;
    const void *from;
    size_t size;
} copying;

static void run_copy(void *argument) {
    const copying *const job = argument;
    memcpy(job->to, job->from, job->size);
}

typedef struct launch {
    CUfunction kernel;
    uint64_t threads; /* in a row */
    unsigned rows;
    union {
        const unpack_task *tasks;
        mix_task mix;
    } argument;
} launch;

static void run_launch(void *argument) {
    const launch *const job = argument;
    for (unsigned row = 0; row < job->rows; row++) {
        for (uint64_t thread = 0; thread < job->threads; thread++) {
            if (job->kernel == &kernels[0]) {
                unpack_share(&job->argument.tasks[row], thread, job->threads);
            } else {
                mix_share(&job->argument.mix, thread, job->threads);
            }
        }
    }
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-inconsistent-declaration-parameter-name) */

CUresult cuInit(unsigned flags) {
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    *text = "a planted failure";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int number) {
    *device = number;
    return number < 2 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    *context = (CUcontext)kernels;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    contexts++;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    CHECK(--contexts >= 0);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    *least = *greatest = 0;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    const uint32_t fat_binary_magic = 0xba55ed50;
    return load_le32(image) == fat_binary_magic ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    *function = &kernels[strcmp(name, kernels[0].name) != 0];
    return strcmp(name, (*function)->name) == 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuMemHostAlloc(void **memory, size_t size, unsigned flags) {
    return make_object(memory, size);
}

CUresult cuMemFreeHost(void *memory) {
    return free_object(memory);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    void *memory = NULL;
    const CUresult result = make_object(&memory, size);
    *address = (uintptr_t)memory;
    return result;
}

CUresult cuMemFree(CUdeviceptr address) {
    return free_object(pointer_to(address));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    if (fails()) {
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    const copying job = {pointer_to(to), from, size};
    host_driver_queue(stream, run_copy, copy_of(&job, sizeof job));
    return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
    const CUresult result = make_object((void **)stream, sizeof **stream);
    if (result == CUDA_SUCCESS) {
        **stream = (struct CUstream_st){NULL, &(*stream)->first};
    }
    return result;
}

CUresult cuStreamDestroy(CUstream stream) {
    CHECK(!stream->first);
    return free_object(stream);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    return make_object((void **)event, sizeof **event);
}

CUresult cuEventDestroy(CUevent event) {
    return free_object(event);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    event->stream = stream;
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    for (CUstream stream = event->stream; stream && stream->first;) {
        queued *const next = stream->first;
        stream->first = next->next;
        stream->end = next->next ? stream->end : &stream->first;
        next->run(next->argument);
        free(next->argument);
        free(next);
    }
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned blocks, unsigned rows, unsigned layers,
                        unsigned threads, unsigned block_rows, unsigned block_layers,
                        unsigned shared_bytes, CUstream stream, void **arguments, void **extra) {
    CHECK(blocks > 0 && rows > 0 && rows <= UINT16_MAX && layers * block_rows * block_layers == 1);
    if (fails()) {
        return CUDA_ERROR_LAUNCH_FAILED;
    }
    launch job = {.kernel = kernel, .threads = (uint64_t)blocks * threads, .rows = rows};
    memcpy(&job.argument, arguments[0], kernel->argument_size);
    host_driver_queue(stream, run_launch, copy_of(&job, sizeof job));
    return CUDA_SUCCESS;
}

/* NOLINTEND(misc-unused-parameters,readability-inconsistent-declaration-parameter-name) */
