#include "codec/png/png.h"

#include "codec/png/expand.h"
#include "codec/png/metadata.h"
#include "codec/png/rows.h"

#include <stdlib.h>
#include <string.h>

typedef struct png_state {
    png_file file;
    png_inflater inflater;
} png_state;

static bool matches(stoker_bytes encoded) {
    return encoded.size >= PNG_SIGNATURE_BYTES &&
           memcmp(encoded.data, "\x89PNG\r\n\x1a\n", PNG_SIGNATURE_BYTES) == 0;
}

static stoker_status open_png(codec_job *job, stoker_error *error) {
    if (!*job->state) {
        *job->state = calloc(1, sizeof(png_state));
    }
    png_state *const self = *job->state;
    if (!self) {
        return FAIL_NO_MEMORY(error);
    }
    RETURN_IF_FAILED(png_parse(job->encoded, job->space, &self->file, error));
    if (job->options.as_pillow && self->file.depth == 16 && self->file.channels == 1) {
        return FAIL(error, STOKER_UNSUPPORTED, "Pillow clips 16-bit grey, which is scaled here");
    }
    job->shape = png_expanded_shape(&self->file, job->options.mode);
    return png_metadata_orientation(&self->file.metadata, &job->space->scratch, &job->orientation,
                                    error);
}

static stoker_status decode(codec_job *job, rectangle region, row_sink *sink, stoker_error *error) {
    png_state *const self = *job->state;
    return png_read_region(&self->file, &self->inflater, job, region, sink, error);
}

static void release(void *state) {
    png_state *const self = state;
    png_inflater_release(&self->inflater);
    free(self);
}

const codec png_codec = {
    .matches = matches, .open = open_png, .decode = decode, .release = release};
