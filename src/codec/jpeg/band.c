#include "codec/jpeg/band.h"

enum {
    /* Planes of this size stay in the second-level cache. Going from Huffman decoding to pixels
     * and back more often than this would keep emptying the first level. */
    BAND_BYTES = 160 << 10,
    STRIP_ROWS = 32,
    NEUTRAL_CHROMA = 128,
};

/* The MCUs under `count` of an axis' `length` pixels. */
static void cover(int32_t first, int32_t count, int32_t length, int32_t blocks, int32_t side,
                  int32_t *first_mcu, int32_t *mcus) {
    const int32_t margin = blocks - 1;
    *first_mcu = MAX(first - margin, 0) / (blocks * side);
    *mcus = MIN(first + count - 1 + margin, length - 1) / (blocks * side) - *first_mcu + 1;
}

/* A component's samples in one MCU. */
static int32_t mcu_width(const band *self, int component) {
    return (component ? 1 : self->header->luma_across) * self->side;
}

static int32_t mcu_height(const band *self, int component) {
    return (component ? 1 : self->header->luma_down) * self->side;
}

static bool allocate_plane(band *self, int component, arena *memory) {
    const int32_t width = self->mcus.width * mcu_width(self, component);
    const size_t lines = (size_t)self->most_rows * (size_t)mcu_height(self, component);
    /* An odd number of cache lines keeps the rows of a block in different sets of the cache. */
    const size_t stride = ((size_t)DIVIDE_UP(width + 2, CACHE_LINE) | 1) * CACHE_LINE;
    uint8_t *const start =
        arena_allocate(memory, (1 + lines) * stride + 3 * (size_t)ROW_ROUNDING, 1);
    self->planes[component] = start ? start + CACHE_LINE + stride : NULL;
    self->strides[component] = (ptrdiff_t)stride;
    return start != NULL;
}

stoker_status band_init(band *self, const frame *header, int32_t reduction, rectangle region,
                        int32_t channels, arena *memory, stoker_error *error) {
    *self = (band){.header = header,
                   .side = BLOCK_SIDE / reduction,
                   .width = DIVIDE_UP(header->width, reduction),
                   .height = DIVIDE_UP(header->height, reduction),
                   .region = region};
    rectangle *const mcus = &self->mcus;
    cover(region.left, region.width, self->width, header->luma_across, self->side, &mcus->left,
          &mcus->width);
    cover(region.top, region.height, self->height, header->luma_down, self->side, &mcus->top,
          &mcus->height);
    const int32_t fitting =
        BAND_BYTES / (mcus->width * frame_mcu_blocks(header) * self->side * self->side);
    const int32_t bands = DIVIDE_UP(mcus->height, MAX(fitting, 1));
    self->most_rows = self->rows = DIVIDE_UP(mcus->height, bands);
    self->top = mcus->top;
    for (int component = 0; component < header->component_count; component++) {
        if (!allocate_plane(self, component, memory)) {
            return FAIL_NO_MEMORY(error);
        }
    }
    const size_t upsampled = (size_t)region.width + 4 * (size_t)ROW_ROUNDING;
    for (int chroma = 0; chroma < 2; chroma++) {
        self->upsampled[chroma] = arena_allocate(memory, upsampled, 1);
        if (!self->upsampled[chroma]) {
            return FAIL_NO_MEMORY(error);
        }
        memset(self->upsampled[chroma], NEUTRAL_CHROMA, upsampled);
    }
    const stoker_shape rounded = {STRIP_ROWS, ROUND_UP(region.width, ROW_ROUNDING), channels,
                                  STOKER_UINT8};
    RETURN_IF_FAILED(image_allocate(memory, rounded, &self->strip, error));
    self->strip.shape.width = region.width;
    return STOKER_OK;
}

void band_places(const band *self, int32_t column, int32_t row, block_place *places) {
    const frame *const header = self->header;
    for (int component = 0; component < header->component_count; component++) {
        const ptrdiff_t stride = self->strides[component];
        const ptrdiff_t step = mcu_width(self, component);
        const int32_t lines = mcu_height(self, component);
        uint8_t *const corner = self->planes[component] +
                                (ptrdiff_t)(row - self->top) * lines * stride +
                                (column - self->mcus.left) * step;
        for (int32_t down = 0; down < lines; down += self->side) {
            for (ptrdiff_t across = 0; across < step; across += self->side, places++) {
                places->corner = corner + down * stride + across;
                places->stride = stride;
                places->mcu_step = step;
            }
        }
    }
}

/* By the component's own coordinates in the whole image. */
static uint8_t *sample_at(const band *self, int component, int32_t x, int32_t y) {
    const int32_t left = self->mcus.left * mcu_width(self, component);
    const int32_t top = self->top * mcu_height(self, component);
    return self->planes[component] + (y - top) * self->strides[component] + (x - left);
}

/* Upsampling takes the image's last real sample for the one beyond it, not the block's padding. */
static void repeat_edges(const band *self, int component) {
    const int32_t last = (self->width - 1) / 2;
    const bool at_right = self->mcus.left + self->mcus.width == self->header->mcu_columns;
    for (int32_t y = self->top * self->side; y < (self->top + self->rows) * self->side; y++) {
        if (self->mcus.left == 0) {
            *sample_at(self, component, -1, y) = *sample_at(self, component, 0, y);
        }
        if (at_right) {
            *sample_at(self, component, last + 1, y) = *sample_at(self, component, last, y);
        }
    }
}

/* The region's chroma for one row of pixels. */
static const uint8_t *chroma_row(const band *self, const kernels *table, int component, int32_t y) {
    const frame *const header = self->header;
    const int32_t left = self->region.left;
    uint16_t *const upsampled = self->upsampled[component - 1];
    if (header->component_count == 1) {
        return (const uint8_t *)upsampled;
    }
    if (header->luma_across == 1) {
        return sample_at(self, component, left, y);
    }
    const size_t count = (size_t)(left % 2 + self->region.width + 1) / 2;
    const uint8_t *const near = sample_at(self, component, left / 2, y / header->luma_down);
    const uint8_t *far = NULL;
    if (header->luma_down == 2) {
        const int32_t line = y / 2 + (y % 2 ? 1 : -1);
        far = sample_at(self, component, left / 2, CLAMP(line, 0, (self->height - 1) / 2));
    }
    table->upsample(near, far, count, upsampled);
    return (const uint8_t *)upsampled + left % 2;
}

static stoker_status push_rows(const band *self, int32_t first, int32_t end, row_sink *sink,
                               stoker_error *error) {
    const kernels *const table = kernels_get();
    const rectangle region = self->region;
    for (int32_t top = first; top < end; top += STRIP_ROWS) {
        stoker_image rows = image_rows(&self->strip, 0, MIN(end - top, STRIP_ROWS));
        if (rows.shape.channels == 1) {
            rows.pixels = sample_at(self, 0, region.left, top);
            rows.stride = self->strides[0];
        }
        for (int32_t y = top; rows.shape.channels == 3 && y < top + rows.shape.height; y++) {
            table->ycbcr_to_rgb(sample_at(self, 0, region.left, y), chroma_row(self, table, 1, y),
                                chroma_row(self, table, 2, y), (size_t)region.width,
                                image_row(&rows, y - top));
        }
        RETURN_IF_FAILED(sink->push(sink, &rows, top - region.top, error));
    }
    return STOKER_OK;
}

stoker_status band_deliver(band *self, row_sink *sink, stoker_error *error) {
    const frame *const header = self->header;
    const int32_t next = self->top + self->rows;
    const int32_t rows_left = self->mcus.top + self->mcus.height - next;
    for (int component = 1; header->luma_across == 2 && component < MOST_COMPONENTS; component++) {
        repeat_edges(self, component);
    }
    /* At 4:2:0 a band's last row blends in the next band's chroma, and so waits for it. */
    const int32_t lag = header->luma_down - 1;
    const int32_t lines = mcu_height(self, 0);
    const int32_t bottom = self->region.top + self->region.height;
    const int32_t end = rows_left ? MIN(next * lines - lag, bottom) : bottom;
    RETURN_IF_FAILED(
        push_rows(self, MAX(self->top * lines - lag, self->region.top), end, sink, error));

    for (int component = 0; lag && rows_left && component < MOST_COMPONENTS; component++) {
        const ptrdiff_t stride = self->strides[component];
        uint8_t *const above = self->planes[component] - 1 - stride;
        memcpy(above, above + (ptrdiff_t)self->rows * mcu_height(self, component) * stride,
               (size_t)stride);
    }
    self->top = next;
    self->rows = MIN(rows_left, self->most_rows);
    return STOKER_OK;
}
