#include "codec/jpeg/scan.h"

#include "kernel/kernels.h"

enum {
    BUDGET_PERCENT = 3,
    /* A smaller file is surveyed in about the time that reading a record takes. */
    SMALLEST_STORED = 4096,
    /* Closer entry points cost more in stops of the lanes than they save in decoding. */
    CLOSEST_SPACING = 4,
};

static void space_entry_points(scan *self, size_t file_size) {
    const int32_t mcus = frame_mcus(&self->header);
    const int32_t row = self->header.mcu_columns;
    self->spacing = row;
    if (file_size >= SMALLEST_STORED) {
        const size_t budget = MIN(file_size, LARGEST_SCAN) * BUDGET_PERCENT / 100;
        const int32_t affordable = (int32_t)((budget - RECORD_OVERHEAD) / sizeof(entry_point));
        const int32_t spacing = MAX(DIVIDE_UP(mcus, affordable), CLOSEST_SPACING);
        self->worth_storing = DIVIDE_UP(mcus, affordable) <= row;
        /* With fewer than two a row, it is better that each starts one. */
        self->spacing = 2 * spacing > row ? row : spacing;
    }
    self->entry_count = DIVIDE_UP(mcus, self->spacing);
}

static bool same_code(stoker_bytes a, stoker_bytes b) {
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

/* The lanes have one set of tables for luma, and one for chroma. */
static bool chroma_shares_codes(const frame *header) {
    const frame_component *const parts = header->components;
    return header->component_count == 1 || (same_code(parts[1].dc_code, parts[2].dc_code) &&
                                            same_code(parts[1].ac_code, parts[2].ac_code));
}

/* An interrupted download into a file of its full size leaves zeros, which are valid codes. */
static bool ends_in_zeros(stoker_bytes data) {
    static const uint8_t zeros[16];
    if (data.size < sizeof zeros ||
        memcmp(data.data + data.size - sizeof zeros, zeros, sizeof zeros) != 0) {
        return false;
    }
    for (size_t place = data.size - sizeof zeros; place > 1; place--) {
        if (data.data[place - 2] == 0xff && data.data[place - 1] == END_OF_IMAGE) {
            return false;
        }
    }
    return true;
}

scan *scan_create(stoker_bytes file, uint64_t max_pixels, arena *memory) {
    scan *const self = arena_allocate(memory, 1, sizeof *self);
    if (!self) {
        return NULL;
    }
    *self = (scan){.state = SCAN_IRREGULAR};
    frame *const header = &self->header;
    frame_parse(file, header);
    if (ends_in_zeros(header->scan)) {
        self->state = SCAN_DAMAGED;
        self->damage = "zeros in place of its end";
        return self;
    }
    if (!header->regular || header->scan.size > LARGEST_SCAN || !chroma_shares_codes(header) ||
        (uint64_t)header->width * (uint64_t)header->height > max_pixels) {
        return self;
    }
    self->state = SCAN_UNSURVEYED;
    space_entry_points(self, file.size);
    self->entries = arena_allocate(memory, (size_t)self->entry_count, sizeof *self->entries);
    return self->entries ? self : NULL;
}

/* The length of the marker at the start of `rest`, fill included, if it is the one expected. */
static size_t restart_marker_length(const uint8_t *rest, size_t size, size_t number) {
    size_t length = 0;
    while (length < size && rest[length] == 0xff) {
        length++;
    }
    return length < size && rest[length] == FIRST_RESTART + number % 8 ? length + 1 : 0;
}

bool scan_unstuff(scan *self, arena *memory) {
    if (self->stream) {
        return true;
    }
    const stoker_bytes stuffed = self->header.scan;
    const int32_t interval = self->header.restart_interval;
    const size_t expected = interval ? (size_t)((frame_mcus(&self->header) - 1) / interval) : 0;
    uint8_t *const stream = arena_allocate(memory, stuffed.size + LANE_PADDING + UNSTUFF_SLACK, 1);
    uint32_t *const restarts =
        arena_allocate(memory, MIN(expected, stuffed.size), sizeof *restarts);
    if (!stream || !restarts) {
        return false;
    }
    /* Any other marker ends the stream; if that is too early, the survey will run past it. */
    for (size_t read = 0;;) {
        const unstuffed part = kernels_get()->unstuff(stuffed.data + read, stuffed.size - read,
                                                      stream + self->stream_size);
        read += part.read;
        self->stream_size += part.written;
        const size_t marker =
            restart_marker_length(stuffed.data + read, stuffed.size - read, self->restart_count);
        if (marker == 0 || self->restart_count == expected) {
            break;
        }
        read += marker;
        restarts[self->restart_count++] = (uint32_t)self->stream_size;
    }
    memset(stream + self->stream_size, 0, LANE_PADDING);
    self->stream = stream;
    self->restarts = restarts;
    return true;
}

bool entry_point_pack(uint64_t position, const int32_t predictors[MOST_COMPONENTS],
                      entry_point *packed) {
    bool fits = true;
    *packed = position;
    for (int component = 0; component < MOST_COMPONENTS; component++) {
        const uint64_t bits = (uint64_t)predictors[component] & ((1U << PREDICTOR_BITS) - 1);
        *packed |= bits << (POSITION_BITS + component * PREDICTOR_BITS);
        fits &= entry_point_predictor(*packed, component) == predictors[component];
    }
    return fits;
}
