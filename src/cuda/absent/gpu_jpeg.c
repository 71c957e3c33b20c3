/* In place of cuda/gpu_jpeg.c, for a build without nvJPEG's header. */
#include "cuda/gpu_jpeg.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

stoker_status gpu_jpeg_built(stoker_error *error) {
    return FAIL(error, STOKER_DEVICE,
                "this Stoker was built without nvJPEG; install PyPI's nvidia-nvjpeg or "
                "conda-forge's libnvjpeg-dev, and then Stoker again");
}

stoker_status gpu_jpeg_create(const char *library, gpu_jpeg **made, stoker_error *error) {
    return gpu_jpeg_built(error);
}

void gpu_jpeg_destroy(gpu_jpeg *self) {
}

bool gpu_jpeg_takes(gpu_jpeg *self, stoker_bytes file) {
    return false;
}

stoker_status gpu_jpeg_decode(gpu_jpeg *self, const gpu_jpeg_item *items, size_t count,
                              CUstream stream, stoker_error *error) {
    return gpu_jpeg_built(error);
}

/* NOLINTEND(misc-unused-parameters) */
