#include "cuda/gpu_jpeg.h"

#include "base/numbers.h"

#include <nvjpeg.h>
#include <stdlib.h>

/* clang-format off */
#define NVJPEG_FUNCTIONS(X) \
    X(nvjpegCreateEx) \
    X(nvjpegDestroy) \
    X(nvjpegJpegStateCreate) \
    X(nvjpegJpegStateDestroy) \
    X(nvjpegJpegStreamCreate) \
    X(nvjpegJpegStreamDestroy) \
    X(nvjpegJpegStreamParseHeader) \
    X(nvjpegDecodeBatchedSupported) \
    X(nvjpegDecodeBatchedInitialize) \
    X(nvjpegDecodeBatched)
/* clang-format on */

struct gpu_jpeg {
    struct {
        NVJPEG_FUNCTIONS(DECLARE_SYMBOL)
    } calls;
    nvjpegHandle_t handle;
    nvjpegJpegState_t state;
    nvjpegJpegStream_t header;
};

static stoker_status status_of(nvjpegStatus_t result, const char *function, stoker_error *error) {
    stoker_status status = STOKER_DEVICE;
    switch (result) {
    case NVJPEG_STATUS_SUCCESS:
        return STOKER_OK;
    case NVJPEG_STATUS_ALLOCATOR_FAILURE:
        return FAIL(error, STOKER_NO_MEMORY, "nvJPEG is out of memory");
    case NVJPEG_STATUS_BAD_JPEG:
    case NVJPEG_STATUS_JPEG_NOT_SUPPORTED:
    case NVJPEG_STATUS_INCOMPLETE_BITSTREAM:
        status = STOKER_UNSUPPORTED;
        break;
    default:
        break;
    }
    return FAIL(error, status, "nvJPEG error %d in %s", (int)result, function);
}

#define NVJPEG_CALL(self, error, function, ...)                                                    \
    status_of((self)->calls.function(__VA_ARGS__), #function, (error))

static stoker_status start(gpu_jpeg *self, const char *library, stoker_error *error) {
    static const char *const names[] = {NVJPEG_FUNCTIONS(NAME_SYMBOL)};
    /* Without this, chroma is repeated, and is far from what libjpeg gives. */
    const unsigned flags = NVJPEG_FLAGS_UPSAMPLING_WITH_INTERPOLATION;
    RETURN_IF_FAILED(symbols_load(library, names, COUNT_OF(names), &self->calls, error));
    if (self->calls.nvjpegCreateEx(NVJPEG_BACKEND_HARDWARE, NULL, NULL, flags, &self->handle) !=
        NVJPEG_STATUS_SUCCESS) {
        self->handle = NULL;
        RETURN_IF_FAILED(NVJPEG_CALL(self, error, nvjpegCreateEx, NVJPEG_BACKEND_GPU_HYBRID, NULL,
                                     NULL, flags, &self->handle));
    }
    RETURN_IF_FAILED(NVJPEG_CALL(self, error, nvjpegJpegStateCreate, self->handle, &self->state));
    return NVJPEG_CALL(self, error, nvjpegJpegStreamCreate, self->handle, &self->header);
}

stoker_status gpu_jpeg_built(stoker_error *error) {
    (void)error;
    return STOKER_OK;
}

stoker_status gpu_jpeg_create(const char *library, gpu_jpeg **made, stoker_error *error) {
    *made = calloc(1, sizeof **made);
    return *made ? start(*made, library, error) : FAIL_NO_MEMORY(error);
}

void gpu_jpeg_destroy(gpu_jpeg *self) {
    if (self && self->header) {
        self->calls.nvjpegJpegStreamDestroy(self->header);
    }
    if (self && self->state) {
        self->calls.nvjpegJpegStateDestroy(self->state);
    }
    if (self && self->handle) {
        self->calls.nvjpegDestroy(self->handle);
    }
    free(self);
}

bool gpu_jpeg_takes(gpu_jpeg *self, stoker_bytes file) {
    int refusal = 1;
    if (self->calls.nvjpegJpegStreamParseHeader(self->handle, file.data, file.size, self->header) ==
        NVJPEG_STATUS_SUCCESS) {
        self->calls.nvjpegDecodeBatchedSupported(self->handle, self->header, &refusal);
    }
    return refusal == 0;
}

stoker_status gpu_jpeg_decode(gpu_jpeg *self, const gpu_jpeg_item *items, size_t count,
                              CUstream stream, stoker_error *error) {
    const unsigned char *files[MOST_DECODED_AT_ONCE];
    size_t sizes[MOST_DECODED_AT_ONCE];
    nvjpegImage_t images[MOST_DECODED_AT_ONCE];
    for (size_t index = 0; index < count; index++) {
        files[index] = items[index].file.data;
        sizes[index] = items[index].file.size;
        images[index] = (nvjpegImage_t){{items[index].pixels}, {items[index].stride}};
    }
    RETURN_IF_FAILED(NVJPEG_CALL(self, error, nvjpegDecodeBatchedInitialize, self->handle,
                                 self->state, (int)count, 1, NVJPEG_OUTPUT_RGBI));
    return NVJPEG_CALL(self, error, nvjpegDecodeBatched, self->handle, self->state, files, sizes,
                       images, stream);
}
