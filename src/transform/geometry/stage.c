#include "transform/geometry/stage.h"

/* Which of the given pixels, along one axis, shows at a place of the input; or PAD_OUTSIDE. One
 * that was not given is never sampled, so any will do for it. */
static int32_t shown_at(border edge, int32_t place, int32_t side, int32_t first, int32_t count) {
    static const pad_mode modes[] = {
        [BORDER_CONSTANT] = PAD_CONSTANT, [BORDER_REPLICATE] = PAD_EDGE,
        [BORDER_REFLECT] = PAD_SYMMETRIC, [BORDER_REFLECT_101] = PAD_REFLECT,
        [BORDER_FADED] = PAD_CONSTANT,    [BORDER_PILLOW] = PAD_EDGE,
    };
    const int32_t source =
        edge == BORDER_WRAP ? (place % side + side) % side : pad_source(place, side, modes[edge]);
    return source == PAD_OUTSIDE ? source : CLAMP(source - first, 0, count - 1);
}

static void copy_with_margin(const step *owner, rectangle given, const stoker_image *from,
                             const uint8_t *blank, const stoker_image *to) {
    const border edge = warp_border(owner);
    const int32_t margin = warp_taps(owner) - 1;
    const size_t size = shape_pixel_bytes(from->shape);
    const stoker_image middle =
        image_view(to, (rectangle){margin, margin, given.width, given.height});
    image_copy(from, &middle);
    for (int32_t index = 0; index < 2 * margin; index++) {
        const int32_t x = index < margin ? index - margin : given.width + index - margin;
        const int32_t source =
            shown_at(edge, given.left + x, owner->from.width, given.left, given.width);
        for (int32_t y = 0; y < given.height; y++) {
            uint8_t *const row = image_row(&middle, y);
            memcpy(row + x * (ptrdiff_t)size,
                   source == PAD_OUTSIDE ? blank : row + (size_t)source * size, size);
        }
    }
    for (int32_t index = 0; index < 2 * margin; index++) {
        const int32_t y = index < margin ? index - margin : given.height + index - margin;
        const int32_t source =
            shown_at(edge, given.top + y, owner->from.height, given.top, given.height);
        memcpy(image_row(to, margin + y),
               source == PAD_OUTSIDE ? blank : image_row(to, margin + source),
               shape_row_bytes(to->shape));
    }
}

static warp_window window_of(rectangle part, int32_t halves) {
    return (warp_window){stage_range(part.left, part.width, halves),
                         stage_range(part.top, part.height, halves)};
}

stoker_status stage_build(stage *self, const step *owner, rectangle given,
                          const stoker_image *image, arena *memory, stoker_error *error) {
    const border edge = warp_border(owner);
    const int32_t taps = warp_taps(owner);
    const int32_t margin = taps - 1;
    /* Rows of the fill come before the upper margin, for coordinates that have no pixel. */
    const stoker_shape shape =
        shape_resized(image->shape, given.width + 2 * margin, taps + given.height + 2 * margin);
    if (shape_bytes(shape) > UINT32_MAX) {
        return FAIL(error, STOKER_INVALID, "cannot warp an image of over 4 GiB");
    }
    const stoker_image copy =
        image_dense(arena_allocate(memory, shape_bytes(shape) + WARP_SLACK, 1), shape);
    if (!copy.pixels) {
        return FAIL_NO_MEMORY(error);
    }
    const stoker_image first_rows = image_rows(&copy, 0, taps);
    const stoker_image other_rows = image_rows(&copy, taps, shape.height - taps);
    stoker_image fill;
    RETURN_IF_FAILED(image_of_colour(owner->fill, first_rows.shape, memory, &fill, error));
    image_copy(&fill, &first_rows);
    if (edge == BORDER_FADED) {
        memset(fill.pixels, 0, shape_row_bytes(shape));
    }
    copy_with_margin(owner, given, image, fill.pixels, &other_rows);

    const bool pillow = edge == BORDER_PILLOW;
    const warp_window widest = window_of(given, margin);
    const uint32_t size = (uint32_t)shape_pixel_bytes(shape);
    const uint32_t stride = (uint32_t)copy.stride;
    *self = (stage){owner,
                    &kernels_get()->warp,
                    {pillow ? window_of(given, 0) : widest, widest.x.low,
                     widest.y.low - taps * WARP_ONE, size, stride},
                    {copy.pixels, stride, size, !pillow, pillow ? 1 : 0.75F}};
    return STOKER_OK;
}

ALWAYS_INLINE void weigh(uint32_t fraction, int32_t taps, float sharpness, float weights[4]) {
    const float share = (float)fraction / WARP_ONE;
    if (taps == 4) {
        cubic_weights(share, sharpness, weights);
    } else {
        weights[0] = 1 - share;
        weights[1] = share;
    }
}

ALWAYS_INLINE float level_at(const uint8_t *items, size_t index, stoker_dtype dtype) {
    if (dtype == STOKER_UINT8) {
        return items[index];
    }
    return dtype == STOKER_UINT16 ? (float)((const uint16_t *)items)[index]
                                  : ((const float *)items)[index];
}

ALWAYS_INLINE void set_level(uint8_t *items, size_t index, stoker_dtype dtype, float level) {
    if (dtype == STOKER_UINT8) {
        items[index] = (uint8_t)(CLAMP(level, 0, UINT8_MAX) + 0.5F);
    } else if (dtype == STOKER_UINT16) {
        ((uint16_t *)items)[index] = (uint16_t)(CLAMP(level, 0, UINT16_MAX) + 0.5F);
    } else {
        ((float *)items)[index] = level;
    }
}

ALWAYS_INLINE void sample_wide(const stage *self, place_row places, int32_t taps,
                               stoker_dtype dtype, uint8_t *to) {
    const warp_source from = self->source;
    const size_t channels = (size_t)self->owner->from.channels;
    for (size_t index = 0; index < places.count; index++) {
        const uint8_t *const corner = from.pixels + places.offsets[index];
        const uint32_t fractions = places.offsets[index] ? places.fractions[index] : 0;
        float across[4];
        float down[4];
        weigh(fractions & UINT16_MAX, taps, from.sharpness, across);
        weigh(fractions >> WARP_BITS, taps, from.sharpness, down);
        for (size_t channel = 0; channel < channels; channel++) {
            float sum = 0;
            for (size_t y = 0; y < (size_t)taps; y++) {
                float row_sum = 0;
                for (size_t x = 0; x < (size_t)taps; x++) {
                    row_sum += across[x] *
                               level_at(corner + y * from.stride, x * channels + channel, dtype);
                }
                sum += down[y] * row_sum;
            }
            set_level(to, index * channels + channel, dtype, sum);
        }
    }
}

void stage_sample(const stage *self, place_row places, uint8_t *to) {
    const warp_kernels *const kernel = self->kernel;
    const interpolation filter = self->owner->filter;
    const stoker_dtype dtype = self->owner->from.dtype;
    if (filter == INTERPOLATION_NEAREST) {
        kernel->nearest(&self->source, places, to);
    } else if (dtype == STOKER_UINT8) {
        (filter == INTERPOLATION_BILINEAR ? kernel->bilinear : kernel->bicubic)(&self->source,
                                                                                places, to);
    } else if (filter == INTERPOLATION_BICUBIC) {
        sample_wide(self, places, 4, dtype, to);
    } else if (dtype == STOKER_UINT16) {
        sample_wide(self, places, 2, STOKER_UINT16, to);
    } else {
        sample_wide(self, places, 2, STOKER_FLOAT32, to);
    }
}

/* The weight of the taps that lie inside the input, along one axis. */
static float coverage(const stage *self, int32_t coordinate, int32_t side) {
    const int32_t taps = warp_taps(self->owner);
    const int32_t start = coordinate - (taps - 1) * (WARP_ONE / 2);
    float weights[4] = {0};
    weigh((uint32_t)start & UINT16_MAX, taps, self->source.sharpness, weights);
    float sum = 0;
    for (int32_t tap = 0; tap < taps; tap++) {
        sum += (uint32_t)((start >> WARP_BITS) + tap) < (uint32_t)side ? weights[tap] : 0;
    }
    return sum;
}

void stage_fade(const stage *self, coordinate_row row, uint8_t *marks, uint8_t *pixels) {
    const stoker_shape shape = self->owner->from;
    const size_t channels = (size_t)shape.channels;
    const warp_window inner = window_of(shape_rectangle(shape), 1 - warp_taps(self->owner));
    const uint8_t *const fill = self->source.pixels;
    self->kernel->mark_rim(self->layout.window, inner, row, marks);
    const uint8_t *const end = marks + self->owner->needed.width;
    for (const uint8_t *next = marks; (next = memchr(next, 1, (size_t)(end - next))); next++) {
        const size_t index = (size_t)(next - marks);
        const float covered =
            coverage(self, row.x[index], shape.width) * coverage(self, row.y[index], shape.height);
        for (size_t channel = 0; channel < channels; channel++) {
            const size_t item = index * channels + channel;
            const float behind = level_at(fill, channel, shape.dtype);
            const float level = level_at(pixels, item, shape.dtype);
            set_level(pixels, item, shape.dtype, (level - behind) * covered + behind);
        }
    }
}
