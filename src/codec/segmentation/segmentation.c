#include "codec/segmentation/segmentation.h"

#include "codec/segmentation/silhouette.h"
#include "codec/strips.h"

#include <limits.h>

/* The planes together, and the rectangles around the shapes, may be this many times max_pixels. */
enum { MOST_LAYERS = 16 };

typedef struct image_header {
    int32_t height;
    int32_t width;
    int32_t objects;
    uint32_t classes;
} image_header;

typedef struct shape_header {
    uint32_t kind;
    uint32_t plane;
    uint32_t class_number;
    uint32_t size;
} shape_header;

static const tracer *const tracers[] = {&polygon_tracer, &runs_tracer, &compressed_runs_tracer};

typedef struct layer {
    silhouette covered;
    uint32_t channel;
    uint16_t number; /* its class, or its plane's bit */
} layer;

typedef struct painting {
    const codec_job *job;
    rectangle region;
    uint64_t room; /* for further shapes, in cells */
    layer *layers;
    size_t count;
} painting;

static bool wants_planes(const codec_job *job) {
    return job->options.content == STOKER_CONTENT_OBJECT_PLANES;
}

static uint64_t most_cells(const codec_job *job) {
    return MIN(job->options.max_pixels, UINT64_MAX / MOST_LAYERS) * MOST_LAYERS;
}

static stoker_status damaged(stoker_error *error) {
    return FAIL(error, STOKER_BAD_SAMPLE, "the packed segmentation is damaged");
}

static stoker_status open_objects(codec_job *job, stoker_error *error) {
    image_header header;
    if (job->options.mode != STOKER_MODE_UNCHANGED) {
        return FAIL(error, STOKER_INVALID, "objects are decoded only in the mode \"unchanged\"");
    }
    if (job->encoded.size < sizeof header) {
        return damaged(error);
    }
    memcpy(&header, job->encoded.data, sizeof header);
    if (header.height < 1 || header.width < 1) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "masks need the image's width and height, which its annotation file lacks");
    }
    job->shape = (stoker_shape){header.height, header.width, 1, STOKER_UINT8};
    if (!wants_planes(job)) {
        /* 255 is left free, for the pixels that a loss ignores. */
        job->shape.dtype = header.classes < UINT8_MAX ? STOKER_UINT8 : STOKER_UINT16;
        return header.classes < UINT16_MAX
                   ? STOKER_OK
                   : FAIL(error, STOKER_INVALID, "a mask has fewer than %d classes", UINT16_MAX);
    }
    if (header.objects > 1 &&
        (uint64_t)header.objects > most_cells(job) / shape_bytes(job->shape)) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "%d masks of %dx%d pixels are more than %d times max_pixels", header.objects,
                    header.height, header.width, MOST_LAYERS);
    }
    job->shape.channels = (MAX(header.objects, 1) - 1) / CHAR_BIT + 1;
    return STOKER_OK;
}

static void carry_down(const uint8_t *restrict above, uint8_t *restrict row, size_t count) {
    for (size_t x = 0; x < count; x++) {
        row[x] ^= above[x];
    }
}

static stoker_status fill(silhouette *made, const tracer *kind, stoker_bytes shape,
                          const codec_job *job, stoker_error *error) {
    const size_t width = (size_t)made->area.width;
    const size_t height = (size_t)made->area.height;
    made->cells = arena_allocate(&job->space->scratch, height, width);
    if (!made->cells) {
        return FAIL_NO_MEMORY(error);
    }
    memset(made->cells, 0, height * width);
    RETURN_IF_FAILED(kind->trace(shape, job->shape, made, job->space, error));
    for (size_t row = 1; row < height; row++) {
        carry_down(made->cells + (row - 1) * width, made->cells + row * width, width);
    }
    return STOKER_OK;
}

/* What is refused does not depend on the region. */
static stoker_status add_shape(painting *self, shape_header header, stoker_bytes shape,
                               stoker_error *error) {
    const codec_job *const job = self->job;
    const tracer *const kind = tracers[header.kind];
    rectangle bounds;
    RETURN_IF_FAILED(kind->measure(&shape, job->shape, &bounds, job->space, error));
    bounds = rectangle_overlap(bounds, shape_rectangle(job->shape));
    if (bounds.width < 1 || bounds.height < 1) {
        return STOKER_OK;
    }
    const uint64_t cells = (uint64_t)bounds.width * (uint64_t)bounds.height;
    if (cells > self->room) {
        return FAIL(error, STOKER_BAD_SAMPLE,
                    "its shapes together cover more than %d times max_pixels", MOST_LAYERS);
    }
    self->room -= cells;
    const rectangle area = rectangle_overlap(bounds, self->region);
    if (area.width < 1 || area.height < 1) {
        return STOKER_OK;
    }
    layer *const added = &self->layers[self->count++];
    *added = wants_planes(job) ? (layer){{area, NULL},
                                         header.plane / CHAR_BIT,
                                         (uint16_t)(1 << header.plane % CHAR_BIT)}
                               : (layer){{area, NULL}, 0, (uint16_t)header.class_number};
    return fill(&added->covered, kind, shape, job, error);
}

static stoker_status add_shapes(painting *self, stoker_error *error) {
    const codec_job *const job = self->job;
    const uint8_t *const end = job->encoded.data + job->encoded.size;
    for (const uint8_t *next = job->encoded.data + sizeof(image_header); next < end;) {
        shape_header header;
        if ((size_t)(end - next) < sizeof header) {
            return damaged(error);
        }
        memcpy(&header, next, sizeof header);
        next += sizeof header;
        if (header.size > (size_t)(end - next) || header.kind >= COUNT_OF(tracers) ||
            (wants_planes(job) && header.plane / CHAR_BIT >= (uint32_t)job->shape.channels)) {
            return damaged(error);
        }
        RETURN_IF_FAILED(add_shape(self, header, (stoker_bytes){next, header.size}, error));
        next += header.size;
    }
    return STOKER_OK;
}

ALWAYS_INLINE void paint_bits(const uint8_t *restrict cells, size_t count, size_t stride,
                              uint8_t bit, uint8_t *restrict to) {
    for (size_t x = 0; x < count; x++) {
        to[x * stride] |= -cells[x] & bit;
    }
}

static void paint_bytes(const uint8_t *restrict cells, size_t count, uint8_t number,
                        uint8_t *restrict to) {
    for (size_t x = 0; x < count; x++) {
        to[x] = cells[x] ? number : to[x];
    }
}

static void paint_words(const uint8_t *restrict cells, size_t count, uint16_t number,
                        uint16_t *restrict to) {
    for (size_t x = 0; x < count; x++) {
        to[x] = cells[x] ? number : to[x];
    }
}

static void make_row(const void *context, int32_t row, size_t left, size_t count, uint8_t *to) {
    const painting *const self = context;
    const stoker_shape shape = self->job->shape;
    memset(to, 0, count * shape_pixel_bytes(shape));
    for (const layer *each = self->layers; each < self->layers + self->count; each++) {
        const rectangle area = each->covered.area;
        if (row < area.top || row >= area.top + area.height) {
            continue;
        }
        const uint8_t *const cells = silhouette_row(&each->covered, row);
        uint8_t *const start = to + ((size_t)area.left - left) * shape_pixel_bytes(shape);
        if (shape.channels > 1) {
            paint_bits(cells, (size_t)area.width, (size_t)shape.channels, (uint8_t)each->number,
                       start + each->channel);
        } else if (wants_planes(self->job)) {
            paint_bits(cells, (size_t)area.width, 1, (uint8_t)each->number, start);
        } else if (shape.dtype == STOKER_UINT8) {
            paint_bytes(cells, (size_t)area.width, (uint8_t)each->number, start);
        } else {
            paint_words(cells, (size_t)area.width, each->number, (uint16_t *)start);
        }
    }
}

static stoker_status decode(codec_job *job, rectangle region, row_sink *sink, stoker_error *error) {
    const size_t most_shapes = job->encoded.size / sizeof(shape_header);
    painting self = {job, region, most_cells(job),
                     arena_allocate(&job->space->scratch, most_shapes, sizeof(layer)), 0};
    if (!self.layers) {
        return FAIL_NO_MEMORY(error);
    }
    RETURN_IF_FAILED(add_shapes(&self, error));
    return push_made_rows(job, region, make_row, &self, sink, error);
}

const codec segmentation_codec = {.open = open_objects, .decode = decode};
