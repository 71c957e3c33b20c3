#include "engine/mixer.h"

#include "kernel/kernels.h"

#include <math.h>
#include <stdlib.h>

/* Two of them fit the first-level cache. */
enum { STRIPE_BYTES = 16 << 10 };

static bool is_share(double value) {
    return value >= 0 && value <= 1;
}

stoker_status mixer_init(mixer *self, stoker_mixes mixes, size_t stack_count, size_t images,
                         stoker_error *error) {
    *self = (mixer){.mixes = calloc(mixes.count + 1, sizeof *self->mixes),
                    .mix_count = mixes.count,
                    .stacks = calloc(stack_count + 1, sizeof *self->stacks),
                    .stack_count = stack_count,
                    .images = images};
    if (!self->mixes || !self->stacks) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t index = 0; index < mixes.count; index++) {
        const stoker_mix mix = mixes.mixes[index];
        if (!is_share(mix.share) || !is_share(mix.across) || !is_share(mix.down)) {
            return FAIL(error, STOKER_INVALID, "the numbers of a mix must be from 0 to 1");
        }
        self->mixes[index] = mix;
    }
    return STOKER_OK;
}

stoker_status mixer_init_stacks(mixer *self, stoker_mixes mixes, const stoker_stack *stacks,
                                size_t stack_count, size_t images, stoker_error *error) {
    RETURN_IF_FAILED(mixer_init(self, mixes, stack_count, images, error));
    const stoker_dtype last = mixer_blends(self) ? STOKER_BFLOAT16 : STOKER_INT32;
    for (size_t index = 0; index < stack_count; index++) {
        const stoker_shape shape = stacks[index].shape;
        if (images == 0 || shape.height < 1 || shape.width < 1 || shape.channels < 1 ||
            shape.dtype > last) {
            return FAIL(error, STOKER_INVALID, "stack %zu cannot be mixed", index);
        }
        self->stacks[index] = stacks[index];
    }
    return STOKER_OK;
}

void mixer_release(mixer *self) {
    free(self->mixes);
    free(self->stacks);
}

bool mixer_blends(const mixer *self) {
    bool blends = false;
    for (size_t index = 0; index < self->mix_count; index++) {
        blends |= !self->mixes[index].cut;
    }
    return blends;
}

static void cut_side(double middle, double reach, int32_t side, int32_t *start, int32_t *length) {
    const int64_t centre = (int64_t)fmin(fmax(middle * side, 0), side - 1);
    const int64_t half = (int64_t)(reach * side);
    *start = (int32_t)MAX(centre - half, 0);
    *length = (int32_t)MIN(centre + half, side) - *start;
}

rectangle cut_box(stoker_mix mix, int32_t height, int32_t width) {
    const double reach = 0.5 * sqrt(fmin(fmax(1 - mix.share, 0), 1));
    rectangle cut;
    cut_side(mix.across, reach, width, &cut.left, &cut.width);
    cut_side(mix.down, reach, height, &cut.top, &cut.height);
    return cut;
}

double stoker_mix_share(stoker_mix mix, int32_t height, int32_t width) {
    if (!mix.cut) {
        return mix.share;
    }
    const rectangle cut = cut_box(mix, height, width);
    return 1 - (double)cut.width * cut.height / ((double)width * height);
}

static size_t image_bytes_of(const stoker_stack *stack) {
    return shape_bytes(stack->shape) * MAX(stack->frames, 1);
}

/* Some of the bytes of each of a stack's images. */
typedef struct stripe_range {
    const stoker_stack *stack;
    size_t start;
    size_t size;
} stripe_range;

/* Planes and frames follow each other as further rows would. */
static void paste(stripe_range range, rectangle cut, uint8_t *own, const uint8_t *other) {
    const stoker_shape shape = range.stack->shape;
    const size_t pixel = range.stack->planar ? dtype_size(shape.dtype) : shape_pixel_bytes(shape);
    const size_t row_bytes = (size_t)shape.width * pixel;
    const size_t end = range.start + range.size;
    int32_t row = (int32_t)(range.start / row_bytes % (size_t)shape.height);
    for (size_t start = range.start - range.start % row_bytes; start < end; start += row_bytes) {
        const size_t left = MAX(start + (size_t)cut.left * pixel, range.start);
        const size_t right = MIN(start + (size_t)(cut.left + cut.width) * pixel, end);
        if (row >= cut.top && row < cut.top + cut.height && left < right) {
            memcpy(own + (left - range.start), other + (left - range.start), right - left);
        }
        row = row + 1 < shape.height ? row + 1 : 0;
    }
}

/* From the last image to the first, so that each reads a neighbour that is yet to be changed. */
static void mix_range(stoker_mix mix, stripe_range range, size_t images) {
    const stoker_shape shape = range.stack->shape;
    const size_t image_bytes = image_bytes_of(range.stack);
    const rectangle cut = cut_box(mix, shape.height, shape.width);
    const blend_shares shares = blend_shares_of(mix);
    uint8_t *const first = range.stack->pixels + range.start;
    _Alignas(CACHE_LINE) uint8_t last[STRIPE_BYTES];
    memcpy(last, first + (images - 1) * image_bytes, range.size);
    for (size_t image = images; image-- > 0;) {
        uint8_t *const own = first + image * image_bytes;
        const uint8_t *const other = image > 0 ? own - image_bytes : last;
        if (mix.cut) {
            paste(range, cut, own, other);
        } else {
            kernels_get()->mixing.blend[shape.dtype](own, other,
                                                     range.size / dtype_size(shape.dtype), shares);
        }
    }
}

static size_t count_stripes(const stoker_stack *stack) {
    return DIVIDE_UP(image_bytes_of(stack), STRIPE_BYTES);
}

size_t mixer_count_stripes(const mixer *self) {
    size_t count = 0;
    for (size_t index = 0; index < self->stack_count; index++) {
        count += count_stripes(&self->stacks[index]);
    }
    return count;
}

void mixer_run(const mixer *self, size_t stripe) {
    const stoker_stack *stack = self->stacks;
    for (; stripe >= count_stripes(stack); stack++) {
        stripe -= count_stripes(stack);
    }
    const size_t start = stripe * STRIPE_BYTES;
    const stripe_range range = {stack, start, MIN(image_bytes_of(stack) - start, STRIPE_BYTES)};
    for (size_t index = 0; index < self->mix_count; index++) {
        mix_range(self->mixes[index], range, self->images);
    }
}
