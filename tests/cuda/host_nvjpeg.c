/* An nvJPEG that is libjpeg-turbo, so that its pixels are exactly the CPU path's.
 *
 * It says that it does not take a file that is REFUSED_WIDTH wide, and fails any batch with one
 * that is FAILING_WIDTH wide. */
#include "check.h"
#include "host_driver.h"

#include <jpeglib.h>
#include <nvjpeg.h>

enum { REFUSED_WIDTH = 101, FAILING_WIDTH = 103 };

struct nvjpegJpegState {
    int batch_size;
};

struct nvjpegJpegStream {
    unsigned width;
};

typedef struct decoding {
    const unsigned char *file;
    size_t size;
    nvjpegImage_t to;
} decoding;

/* Without a target it reads only the headers. Returns the width. */
static unsigned read_jpeg(decoding job) {
    struct jpeg_decompress_struct reader;
    struct jpeg_error_mgr errors;
    reader.err = jpeg_std_error(&errors);
    jpeg_create_decompress(&reader);
    jpeg_mem_src(&reader, job.file, job.size);
    jpeg_read_header(&reader, TRUE);
    CHECK(errors.num_warnings == 0 && !reader.progressive_mode && !reader.saw_JFIF_marker);
    CHECK(job.file[job.size - 2] == 0xff && job.file[job.size - 1] == JPEG_EOI);
    if (job.to.channel[0]) {
        reader.out_color_space = JCS_RGB;
        jpeg_start_decompress(&reader);
        while (reader.output_scanline < reader.output_height) {
            JSAMPROW row = job.to.channel[0] + reader.output_scanline * job.to.pitch[0];
            jpeg_read_scanlines(&reader, &row, 1);
        }
    }
    const unsigned width = reader.image_width;
    jpeg_destroy_decompress(&reader);
    return width;
}

static void run_decoding(void *argument) {
    read_jpeg(*(decoding *)argument);
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-inconsistent-declaration-parameter-name) */

/* As on a GPU without the hardware engine. */
nvjpegStatus_t nvjpegCreateEx(nvjpegBackend_t backend, nvjpegDevAllocator_t *on_device,
                              nvjpegPinnedAllocator_t *pinned, unsigned flags,
                              nvjpegHandle_t *handle) {
    if (backend == NVJPEG_BACKEND_HARDWARE) {
        return NVJPEG_STATUS_ARCH_MISMATCH;
    }
    *handle = malloc(1);
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t nvjpegDestroy(nvjpegHandle_t handle) {
    free(handle);
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t nvjpegJpegStateCreate(nvjpegHandle_t handle, nvjpegJpegState_t *state) {
    *state = calloc(1, sizeof **state);
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t nvjpegJpegStateDestroy(nvjpegJpegState_t state) {
    free(state);
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t nvjpegJpegStreamCreate(nvjpegHandle_t handle, nvjpegJpegStream_t *header) {
    *header = calloc(1, sizeof **header);
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t nvjpegJpegStreamDestroy(nvjpegJpegStream_t header) {
    free(header);
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t nvjpegJpegStreamParseHeader(nvjpegHandle_t handle, const unsigned char *file,
                                           size_t size, nvjpegJpegStream_t header) {
    header->width = read_jpeg((decoding){.file = file, .size = size});
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t nvjpegDecodeBatchedSupported(nvjpegHandle_t handle, nvjpegJpegStream_t header,
                                            int *refusal) {
    *refusal = header->width == REFUSED_WIDTH;
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t nvjpegDecodeBatchedInitialize(nvjpegHandle_t handle, nvjpegJpegState_t state,
                                             int batch_size, int threads,
                                             nvjpegOutputFormat_t format) {
    CHECK(batch_size > 0 && format == NVJPEG_OUTPUT_RGBI);
    state->batch_size = batch_size;
    return NVJPEG_STATUS_SUCCESS;
}

nvjpegStatus_t nvjpegDecodeBatched(nvjpegHandle_t handle, nvjpegJpegState_t state,
                                   const unsigned char *const *files, const size_t *sizes,
                                   nvjpegImage_t *images, cudaStream_t stream) {
    for (int index = 0; index < state->batch_size; index++) {
        const decoding job = {files[index], sizes[index], images[index]};
        const unsigned width = read_jpeg((decoding){.file = job.file, .size = job.size});
        CHECK(width != REFUSED_WIDTH);
        if (width == FAILING_WIDTH) {
            return NVJPEG_STATUS_BAD_JPEG;
        }
        decoding *const queued = malloc(sizeof *queued);
        CHECK(queued);
        *queued = job;
        host_driver_queue(stream, run_decoding, queued);
    }
    return NVJPEG_STATUS_SUCCESS;
}

/* NOLINTEND(misc-unused-parameters,readability-inconsistent-declaration-parameter-name) */
