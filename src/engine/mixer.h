/* Mixes each image of a batch with the one before it, in place.
 *
 * A stripe is the same few kilobytes of every image. It depends on no other stripe, so threads
 * share the work without copies, and each byte comes from memory once. */
#ifndef STOKER_ENGINE_MIXER_H
#define STOKER_ENGINE_MIXER_H

#include "base/image.h"
#include "base/status.h"
#include "kernel/items.h"

/* All zeros has nothing to mix. */
typedef struct mixer {
    stoker_mix *mixes;
    size_t mix_count;
    stoker_stack *stacks;
    size_t stack_count;
    size_t images; /* in each stack */
} mixer;

/* Checks and copies the mixes, and makes room for stacks, which the caller fills in. Release the
 * mixer whether or not this fails. */
stoker_status mixer_init(mixer *self, stoker_mixes mixes, size_t stack_count, size_t images,
                         stoker_error *error);

/* The same, and checks and copies the stacks. */
stoker_status mixer_init_stacks(mixer *self, stoker_mixes mixes, const stoker_stack *stacks,
                                size_t stack_count, size_t images, stoker_error *error);
void mixer_release(mixer *self);

/* Whether it averages values, rather than only moving them. */
bool mixer_blends(const mixer *self);

size_t mixer_count_stripes(const mixer *self);
void mixer_run(const mixer *self, size_t stripe);

static inline blend_shares blend_shares_of(stoker_mix mix) {
    return (blend_shares){(float)mix.share, (float)(1 - mix.share)};
}

/* The part of an image that a cut takes from the other. */
rectangle cut_box(stoker_mix mix, int32_t height, int32_t width);

#endif
