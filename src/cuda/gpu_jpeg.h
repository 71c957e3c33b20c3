/* nvJPEG, on the GPU's hardware engine where there is one. One thread uses it, inside the card. */
#ifndef STOKER_CUDA_GPU_JPEG_H
#define STOKER_CUDA_GPU_JPEG_H

#include "cuda/driver.h"

enum { MOST_DECODED_AT_ONCE = 128 };

typedef struct gpu_jpeg gpu_jpeg;

typedef struct gpu_jpeg_item {
    stoker_bytes file;
    uint8_t *pixels; /* on the device: dense RGB */
    size_t stride;
} gpu_jpeg_item;

/* Fails if the build lacks it. */
stoker_status gpu_jpeg_built(stoker_error *error);

/* Destroy it whether or not this fails. */
stoker_status gpu_jpeg_create(const char *library, gpu_jpeg **made, stoker_error *error);
void gpu_jpeg_destroy(gpu_jpeg *self); /* NULL is fine */

bool gpu_jpeg_takes(gpu_jpeg *self, stoker_bytes file);

/* The stream must have ended its work on the last call. STOKER_UNSUPPORTED says that nvJPEG did
 * not like one of the files after all. */
stoker_status gpu_jpeg_decode(gpu_jpeg *self, const gpu_jpeg_item *items, size_t count,
                              CUstream stream, stoker_error *error);

#endif
