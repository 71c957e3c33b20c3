#include "codec/gif.h"

#include "base/numbers.h"
#include "codec/palette.h"
#include "codec/strips.h"

#include <stdlib.h>

/* The screen's and a frame's descriptors, and their fields. */
enum { SCREEN_BYTES = 13, SCREEN_SIZE_AT = 6, SCREEN_FLAGS_AT = 10 };
enum { FRAME_BYTES = 10, FRAME_CORNER_AT = 1, FRAME_SIZE_AT = 5, FRAME_FLAGS_AT = 9 };
enum { HAS_PALETTE = 0x80, INTERLACED = 0x40, PALETTE_BITS = 7, EXTENSION = '!', FRAME = ',' };

enum { LONGEST_CODE = 12, CODES = 1 << LONGEST_CODE, COPY_STEP = 16 };

/* What a code stands for, as a view of earlier output. */
typedef struct phrase {
    const uint8_t *start;
    size_t length;
} phrase;

typedef struct gif {
    int32_t literal_bits;
    bool interlaced;
    size_t blocks_at; /* where the frame's data starts */
    palette colours;
    stoker_image indices; /* with the rows in the file's order */
    phrase phrases[CODES];
    uint8_t literals[PALETTE_ENTRIES + COPY_STEP];
} gif;

static bool matches(stoker_bytes encoded) {
    return encoded.size >= SCREEN_BYTES &&
           (memcmp(encoded.data, "GIF87a", 6) == 0 || memcmp(encoded.data, "GIF89a", 6) == 0);
}

static size_t palette_bytes(uint8_t flags) {
    return flags & HAS_PALETTE ? (size_t)PALETTE_RGB << ((flags & PALETTE_BITS) + 1) : 0;
}

/* Each block starts with its length, and an empty one ends them. The result may be past the end. */
static size_t skip_blocks(stoker_bytes file, size_t place) {
    while (place < file.size && file.data[place] != 0) {
        place += 1 + (size_t)file.data[place];
    }
    return place + 1;
}

/* False if the file is not of the plain kind. */
static bool parse(stoker_bytes file, stoker_mode mode, gif *self) {
    stoker_bytes entries = {file.data + SCREEN_BYTES, palette_bytes(file.data[SCREEN_FLAGS_AT])};
    size_t place = SCREEN_BYTES + entries.size;
    while (place < file.size && file.data[place] == EXTENSION) {
        place = skip_blocks(file, place + 2);
    }
    if (place + FRAME_BYTES > file.size || file.data[place] != FRAME) {
        return false;
    }
    const uint8_t *const frame = file.data + place;
    const size_t own_palette = palette_bytes(frame[FRAME_FLAGS_AT]);
    entries = own_palette ? (stoker_bytes){frame + FRAME_BYTES, own_palette} : entries;
    place += FRAME_BYTES + own_palette;
    if (place >= file.size || entries.size == 0 || load_le32(frame + FRAME_CORNER_AT) != 0 ||
        load_le32(frame + FRAME_SIZE_AT) != load_le32(file.data + SCREEN_SIZE_AT)) {
        return false;
    }
    palette_init(&self->colours, entries, PALETTE_RGB, mode);
    self->interlaced = frame[FRAME_FLAGS_AT] & INTERLACED;
    self->literal_bits = file.data[place];
    self->blocks_at = place + 1;
    return self->literal_bits >= 2 && self->literal_bits <= 8;
}

static stoker_status open_gif(codec_job *job, stoker_error *error) {
    if (!*job->state) {
        *job->state = calloc(1, sizeof(gif));
    }
    if (!*job->state) {
        return FAIL_NO_MEMORY(error);
    }
    const uint32_t size = load_le32(job->encoded.data + SCREEN_SIZE_AT);
    const stoker_shape shape = {(int32_t)(size >> 16), (int32_t)(size & UINT16_MAX),
                                palette_channels(job->options.mode), STOKER_UINT8};
    if (shape_bytes(shape) == 0 || !parse(job->encoded, job->options.mode, *job->state)) {
        return FAIL(error, STOKER_UNSUPPORTED, "this GIF is truncated, or of an unusual kind");
    }
    job->shape = shape;
    return STOKER_OK;
}

/* The codes are followed by three bytes of zeros, so that any of them can be loaded as a word. */
static stoker_status join_blocks(const codec_job *job, size_t place, stoker_bytes *codes,
                                 stoker_error *error) {
    const uint8_t *const file = job->encoded.data;
    const size_t end = skip_blocks(job->encoded, place);
    if (end > job->encoded.size) {
        return FAIL(error, STOKER_BAD_SAMPLE, "the GIF ends early");
    }
    uint8_t *const joined = arena_allocate(&job->space->scratch, end - place + sizeof(uint32_t), 1);
    if (!joined) {
        return FAIL_NO_MEMORY(error);
    }
    size_t size = 0;
    for (; file[place] != 0; place += 1 + (size_t)file[place]) {
        memcpy(joined + size, file + place + 1, file[place]);
        size += file[place];
    }
    memset(joined + size, 0, sizeof(uint32_t) - 1);
    *codes = (stoker_bytes){joined, size};
    return STOKER_OK;
}

/* Writes up to COPY_STEP - 1 bytes too many. Only a phrase's last byte can lie at `to`, which
 * happens for the newest code, so that byte is copied again once the first is in place. */
static inline void copy_phrase(phrase from, uint8_t *to) {
    for (size_t done = 0; done < from.length; done += COPY_STEP) {
        memmove(to + done, from.start + done, COPY_STEP);
    }
    if (from.start + from.length - 1 == to) {
        to[from.length - 1] = to[0];
    }
}

/* Each code defines the next free one: its own phrase, and the byte that will follow that. */
static stoker_status expand_codes(gif *self, stoker_bytes codes, const workspace *space,
                                  stoker_error *error) {
    const uint32_t clear = UINT32_C(1) << self->literal_bits;
    const uint32_t stop = clear + 1;
    uint32_t defined = stop + 1;
    uint32_t width = (uint32_t)self->literal_bits + 1;
    uint8_t *to = self->indices.pixels;
    const uint8_t *const end = to + shape_bytes(self->indices.shape);
    for (size_t bit = 0; to < end;) {
        const uint32_t word = bit + width <= 8 * codes.size ? load_le32(codes.data + bit / 8) : 0;
        const uint32_t code = (word >> (bit % 8)) & ((UINT32_C(1) << width) - 1);
        bit += width;
        if (code == stop || bit > 8 * codes.size) {
            return FAIL(error, STOKER_BAD_SAMPLE, "the GIF's pixel data ends early");
        }
        if (code >= defined) {
            return FAIL(error, STOKER_BAD_SAMPLE, "the GIF is damaged: it uses an undefined code");
        }
        RETURN_IF_FAILED(workspace_check(space, error));
        if (code == clear) {
            defined = stop + 1;
            width = (uint32_t)self->literal_bits + 1;
            continue;
        }
        const phrase found = self->phrases[code];
        copy_phrase(found, to);
        if (defined < CODES) {
            width += defined == UINT32_C(1) << width;
            self->phrases[defined++] = (phrase){to, found.length + 1};
        }
        to += found.length;
    }
    return STOKER_OK;
}

/* An interlaced file holds every eighth row from 0, then from 4, every fourth from 2, and last
 * the odd ones. */
static int32_t interlaced_row(int32_t row, int32_t height) {
    if (row % 8 == 0) {
        return row / 8;
    }
    const int32_t step = row % 2 ? 2 : row % 4 ? 4 : 8;
    return DIVIDE_UP(height, step) + row / step;
}

static void make_row(const void *context, int32_t row, size_t left, size_t count, uint8_t *to) {
    const gif *const self = context;
    const int32_t stored = self->interlaced ? interlaced_row(row, self->indices.shape.height) : row;
    palette_apply(&self->colours, image_row(&self->indices, stored) + left, count, to);
}

static stoker_status decode(codec_job *job, rectangle region, row_sink *sink, stoker_error *error) {
    gif *const self = *job->state;
    stoker_bytes codes;
    RETURN_IF_FAILED(join_blocks(job, self->blocks_at, &codes, error));
    /* The last phrase may overshoot the image, and is shorter than the number of codes. */
    const stoker_shape shape = {job->shape.height, job->shape.width, 1, STOKER_UINT8};
    const size_t room = shape_bytes(shape) + CODES + COPY_STEP;
    self->indices = image_dense(arena_allocate(&job->space->scratch, room, 1), shape);
    if (!self->indices.pixels) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t index = 0; index < PALETTE_ENTRIES; index++) {
        self->literals[index] = (uint8_t)index;
        self->phrases[index] = (phrase){self->literals + index, 1};
    }
    RETURN_IF_FAILED(expand_codes(self, codes, job->space, error));
    return push_made_rows(job, region, make_row, self, sink, error);
}

const codec gif_codec = {.matches = matches, .open = open_gif, .decode = decode, .release = free};
