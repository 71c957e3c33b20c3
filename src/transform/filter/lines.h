/* A filter takes its input a line at a time: a row with its margins, in the form that a kernel
 * wants. A few such lines stay in the first-level cache. */
#ifndef STOKER_TRANSFORM_FILTER_LINES_H
#define STOKER_TRANSFORM_FILTER_LINES_H

#include "kernel/kernels.h"
#include "transform/operation.h"

enum { MOST_RADIUS = 127, LARGEST_WINDOW = 2 * MOST_RADIUS + 1 };

/* Only floats can be made from an image that is not uint8. */
typedef enum line_form { LINE_BYTES, LINE_WORDS, LINE_FINE, LINE_FLOATS } line_form;

/* How far a filter reads around a pixel, and what it finds beyond the image: never PAD_CONSTANT. */
typedef struct reach {
    int32_t across;
    int32_t down;
    pad_mode mode;
} reach;

/* An item beyond the image, and the one in the same line that it repeats. */
typedef struct margin_item {
    size_t place;
    size_t source;
} margin_item;

typedef struct line_reader {
    stoker_image image; /* of `given` */
    rectangle given;
    int32_t height; /* of the whole image */
    int32_t next;   /* the row that the next line shows */
    pad_mode mode;
    line_form form;
    size_t channels;
    size_t items;        /* in a line */
    size_t first;        /* the first item that is inside the image */
    margin_item *copies; /* for those outside it */
    size_t copy_count;
    const stencil_kernels *kernels;
} line_reader;

/* The lines that were made last. */
typedef struct line_ring {
    void **lines; /* twice over */
    int32_t count;
    int32_t oldest;
} line_ring;

/* The map_back of a step whose parameters begin with a `reach`. */
rectangle filter_map_back(const step *self);

/* For such a step's `apply`: reads the image from the top of the reach down, and replaces it by an
 * undefined one of step->needed. A kernel may write past each of its rows, from the top down. */
stoker_status filter_begin(const step *self, rectangle given, line_form form, stoker_image *image,
                           line_reader *reader, workspace *space, stoker_error *error);

void line_read(line_reader *self, void *line);

/* Its two halves: the given part of the row that shows at a place, and a line's margins. */
const uint8_t *line_source(const line_reader *self, int32_t row);
void line_fill_margins(const line_reader *self, void *line);

/* Room for kernels to work on `items`; NULL if there is none. */
void *line_allocate(arena *memory, size_t items, line_form form);

bool line_ring_init(line_ring *self, int32_t count, size_t items, line_form form, arena *memory);

/* Gives the oldest line, to be overwritten as the newest. */
static inline void *line_ring_advance(line_ring *self) {
    void *const line = self->lines[self->oldest];
    self->oldest = self->oldest + 1 == self->count ? 0 : self->oldest + 1;
    return line;
}

/* The oldest comes first. */
static inline const void *const *line_ring_window(const line_ring *self) {
    return (const void *const *)self->lines + self->oldest;
}

static inline size_t line_item_size(line_form form) {
    return form == LINE_FLOATS ? sizeof(float) : form == LINE_BYTES ? 1 : sizeof(int16_t);
}

static inline const void *line_from(const void *line, size_t item, line_form form) {
    return (const uint8_t *)line + item * line_item_size(form);
}

static inline size_t row_items(const stoker_image *image) {
    return (size_t)image->shape.width * (size_t)image->shape.channels;
}

/* Writes floats, which it may change, as a row. `clamped` keeps a float image from 0 to 1. */
void line_store(float *line, bool clamped, const stoker_image *image, int32_t row);

/* Fails unless the side of a window is odd and at most LARGEST_WINDOW. */
stoker_status window_check(int32_t side, stoker_error *error);

/* Draws an odd side, of at least 3, between the two arguments from `index` on. */
stoker_status window_draw(const stoker_operation *operation, size_t index, random_stream *random,
                          int32_t *side, stoker_error *error);

#endif
