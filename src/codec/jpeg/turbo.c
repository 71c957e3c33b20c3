#include "codec/jpeg/turbo.h"

#include "base/numbers.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#include <jerror.h>

enum { STRIP_ROWS = 16 };

struct turbo {
    struct jpeg_decompress_struct info; /* first, so that callbacks can find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    bool created;
    jmp_buf escape;
    codec_job *job;
    stoker_status status;
    stoker_error *error;
    bool in_only_scan; /* of a Huffman-coded file */
};

static _Noreturn void leave(turbo *self, stoker_status status) {
    self->status = status;
    longjmp(self->escape, 1);
}

static _Noreturn void on_error(j_common_ptr info) {
    turbo *const self = (turbo *)info;
    const int code = info->err->msg_code;
    if (code == JERR_OUT_OF_MEMORY) {
        leave(self, FAIL_NO_MEMORY(self->error));
    }
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER) {
        leave(self, FAIL(self->error, STOKER_BAD_SAMPLE, "the JPEG's data ends early"));
    }
    char message[JMSG_LENGTH_MAX];
    info->err->format_message(info, message);
    leave(self, FAIL(self->error, STOKER_BAD_SAMPLE, "the JPEG cannot be decoded: %s", message));
}

/* After most warnings libjpeg would go on with made-up pixels. */
static void on_message(j_common_ptr info, int level) {
    turbo *const self = (turbo *)info;
    if (level >= 0) {
        return;
    }
    switch (info->err->msg_code) {
    case JWRN_EXTRANEOUS_DATA:
    case JWRN_JFIF_MAJOR:
    case JWRN_ADOBE_XFORM:
    case JWRN_NOT_SEQUENTIAL:
        return;
    case JWRN_JPEG_EOF:
        /* A single Huffman scan may lack just its end marker: if it lacks data, that is noticed
         * next. Otherwise there is no telling what is missing. */
        if (self->in_only_scan) {
            return;
        }
        on_error(info);
    default:
        on_error(info);
    }
}

static void on_progress(j_common_ptr info) {
    turbo *const self = (turbo *)info;
    const uint32_t limit = self->job->options.max_scans;
    if ((uint32_t)self->info.input_scan_number > limit) {
        leave(self, FAIL(self->error, STOKER_BAD_SAMPLE,
                         "the JPEG has more scans than max_scans=%u", limit));
    }
    const stoker_status status = workspace_check(self->job->space, self->error);
    if (status != STOKER_OK) {
        leave(self, status);
    }
}

turbo *turbo_create(void) {
    return calloc(1, sizeof(turbo));
}

static void forget_image(turbo *self) {
    if (self->created) {
        jpeg_destroy_decompress(&self->info);
        self->created = false;
    }
}

void turbo_destroy(turbo *self) {
    if (self) {
        forget_image(self);
        free(self);
    }
}

static void read_headers(turbo *self) {
    struct jpeg_decompress_struct *const info = &self->info;
    /* A decompressor that is used again keeps its tables, and would lend them to a file that has
     * none: that file's pixels would then depend on what the worker decoded before. */
    forget_image(self);
    info->err = jpeg_std_error(&self->errors);
    self->errors.error_exit = on_error;
    self->errors.emit_message = on_message;
    jpeg_create_decompress(info);
    self->created = true;
    self->progress.progress_monitor = on_progress;
    info->progress = &self->progress;
    jpeg_mem_src(info, self->job->encoded.data, self->job->encoded.size);
    jpeg_read_header(info, TRUE);
}

stoker_status turbo_open(turbo *self, codec_job *job, stoker_error *error) {
    self->job = job;
    self->in_only_scan = false;
    self->error = error;
    if (setjmp(self->escape)) {
        return self->status;
    }
    read_headers(self);
    struct jpeg_decompress_struct *const info = &self->info;
    int32_t channels = info->num_components;
    if (info->data_precision != 8 || channels == 2 || channels > 4) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "JPEGs of %d channels and %d bits a sample are not supported", channels,
                    info->data_precision);
    }
    if (channels == 1 && job->options.mode == STOKER_MODE_RGB) {
        info->out_color_space = JCS_RGB;
        channels = 3;
    } else if (channels == 4 && job->options.mode != STOKER_MODE_UNCHANGED) {
        channels = 3;
    }
    job->shape = (stoker_shape){(int32_t)info->image_height, (int32_t)info->image_width, channels,
                                STOKER_UINT8};
    return STOKER_OK;
}

/* Files hold CMYK inverted, as Adobe writes it. RGB replaces it in place, as Pillow computes it. */
static void convert_cmyk(uint8_t *row, size_t width, int32_t channels) {
    for (size_t x = 0; x < width; x++) {
        const uint32_t pixel = load_le32(row + 4 * x);
        const uint32_t white = pixel >> 24;
        for (int32_t channel = 0; channel < channels; channel++) {
            const uint32_t ink = 255 - ((pixel >> (8 * channel)) & 255);
            const uint32_t product = ink * white + 128;
            const uint32_t level = channels == 4 ? ink : white - ((product + (product >> 8)) >> 8);
            row[x * (size_t)channels + (size_t)channel] = (uint8_t)level;
        }
    }
}

/* Narrows the scanlines to the region, and returns the first column that they will hold. */
static int32_t crop_columns(struct jpeg_decompress_struct *info, rectangle region) {
    if (info->scale_denom > 1) {
        return 0;
    }
    /* Smoothing an unfinished progressive file looks at blocks far beside the crop. */
    if (info->progressive_mode) {
        for (int component = 0; component < info->num_components; component++) {
            for (int coefficient = 0; coefficient < DCTSIZE2; coefficient++) {
                if (info->coef_bits[component][coefficient] != 0) {
                    return 0;
                }
            }
        }
    }
    /* Upsampling takes a crop's edge for the image's, and is cruder on very narrow crops. */
    const int32_t margin = info->max_h_samp_factor > 1 ? 3 * info->max_h_samp_factor : 0;
    JDIMENSION left = (JDIMENSION)MAX(region.left - margin, 0);
    const JDIMENSION right = (JDIMENSION)(region.left + region.width + margin);
    JDIMENSION width = MIN(right, info->output_width) - left;
    jpeg_crop_scanline(info, &left, &width);
    return (int32_t)left;
}

static void read_rows(struct jpeg_decompress_struct *info, const stoker_image *rows) {
    JSAMPROW starts[STRIP_ROWS];
    const JDIMENSION count = (JDIMENSION)rows->shape.height;
    for (JDIMENSION row = 0; row < count; row++) {
        starts[row] = image_row(rows, (int32_t)row);
    }
    for (JDIMENSION done = 0; done < count;) {
        done += jpeg_read_scanlines(info, starts + done, count - done);
    }
}

static void skip_to(struct jpeg_decompress_struct *info, JDIMENSION row,
                    const stoker_image *spare) {
    /* libjpeg-turbo skips reliably only from one boundary between rows of MCUs to another. */
    const JDIMENSION band = (JDIMENSION)info->max_v_samp_factor * DCTSIZE;
    const stoker_image one = image_rows(spare, 0, 1);
    while (info->output_scanline < row) {
        const JDIMENSION bands = (row - info->output_scanline) / band;
        if (info->scale_denom == 1 && info->output_scanline % band == 0 && bands > 1) {
            jpeg_skip_scanlines(info, bands * band);
        } else {
            read_rows(info, &one);
        }
    }
}

static stoker_status read_region(turbo *self, rectangle region, row_sink *sink) {
    struct jpeg_decompress_struct *const info = &self->info;
    const int32_t channels = self->job->shape.channels;
    self->in_only_scan = !info->arith_code && !jpeg_has_multiple_scans(info);
    info->scale_num = 1;
    info->scale_denom = (unsigned)self->job->reduction;
    jpeg_start_decompress(info);
    const size_t unwanted = (size_t)(region.left - crop_columns(info, region));
    const stoker_shape shape = {STRIP_ROWS, (int32_t)info->output_width, info->output_components,
                                STOKER_UINT8};
    stoker_image strip;
    RETURN_IF_FAILED(image_allocate(&self->job->space->scratch, shape, &strip, self->error));

    skip_to(info, (JDIMENSION)region.top, &strip);
    for (int32_t top = 0; top < region.height; top += STRIP_ROWS) {
        stoker_image rows = image_rows(&strip, 0, MIN(region.height - top, STRIP_ROWS));
        read_rows(info, &rows);
        rows.pixels += unwanted * (size_t)shape.channels;
        rows.shape = (stoker_shape){rows.shape.height, region.width, channels, STOKER_UINT8};
        for (int32_t row = 0; shape.channels == 4 && row < rows.shape.height; row++) {
            convert_cmyk(image_row(&rows, row), (size_t)region.width, channels);
        }
        RETURN_IF_FAILED(sink->push(sink, &rows, top, self->error));
    }

    /* Only decoding on to the last row shows damage below the region. */
    if (!jpeg_input_complete(info) && info->output_scanline < info->output_height) {
        skip_to(info, info->output_height - 1, &strip);
        const stoker_image last = image_rows(&strip, 0, 1);
        read_rows(info, &last);
    }
    return STOKER_OK;
}

stoker_status turbo_decode(turbo *self, rectangle region, row_sink *sink, stoker_error *error) {
    self->error = error;
    if (!setjmp(self->escape)) {
        self->status = read_region(self, region, sink);
    }
    forget_image(self);
    return self->status;
}
