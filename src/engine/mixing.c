#include "engine/mixing.h"

static stoker_status check_field(const assignment *work, size_t field, bool blends,
                                 stoker_error *error) {
    const stoker_field *const given =
        field < work->options.field_count ? &work->options.fields[field] : NULL;
    const bool suits =
        given && given->stack && !given->recipe.packing &&
        (given->kind == STOKER_FIELD_IMAGE || given->kind == STOKER_FIELD_VIEW ||
         given->kind == STOKER_FIELD_PAIRED || (given->kind == STOKER_FIELD_MASK && !blends));
    return suits ? STOKER_OK : FAIL(error, STOKER_INVALID, "field %zu cannot be mixed", field);
}

stoker_status mixing_of_fields(stoker_batch *batch, const assignment *work,
                               const stoker_mixing *mixing, stoker_error *error) {
    RETURN_IF_FAILED(
        mixer_init(&batch->mix, mixing->mixes, batch->field_count, batch->count, error));
    batch->mix.stack_count = 0;
    for (size_t index = 0; index < mixing->field_count; index++) {
        const size_t field = mixing->fields[index];
        RETURN_IF_FAILED(check_field(work, field, mixer_blends(&batch->mix), error));
        batch->stacks[field].to_mix = true;
        batch->stacks[field].frames = work->options.fields[field].frames;
    }
    return STOKER_OK;
}

static bool is_whole(const stoker_batch *batch) {
    for (size_t slot = 0; slot < batch->count; slot++) {
        if (batch->outcomes[slot].status != STOKER_OK) {
            return false;
        }
        for (size_t field = 0; field < batch->field_count; field++) {
            if (batch->stacks[field].to_mix && batch->values[field * batch->count + slot].buffer) {
                return false;
            }
        }
    }
    return true;
}

bool mixing_begin(stoker_batch *batch) {
    mixer *const mix = &batch->mix;
    if (mix->mix_count == 0 || !is_whole(batch)) {
        return false;
    }
    for (size_t field = 0; field < batch->field_count; field++) {
        const stoker_value value = batch->stacks[field].value;
        if (batch->stacks[field].to_mix) {
            mix->stacks[mix->stack_count++] =
                (stoker_stack){stoker_buffer_data(value.buffer), value.shape, value.planar,
                               batch->stacks[field].frames};
        }
    }
    const size_t stripes = mixer_count_stripes(mix);
    phase_open(&batch->stripes, stripes);
    return stripes > 0;
}

/* Some stripes may have been left out, so no image is of use. */
static void spoil(stoker_batch *batch) {
    for (slot_outcome *each = batch->outcomes; each < batch->outcomes + batch->count; each++) {
        each->field = 0;
        each->status = FAIL(&each->error, STOKER_CANCELLED, "cancelled");
    }
}

bool mixing_work(stoker_batch *batch) {
    for (size_t stripe = 0, end = 0; phase_claim(&batch->stripes, 1, &stripe, &end);) {
        if (!atomic_load(&batch->cancelled)) {
            mixer_run(&batch->mix, stripe);
        }
        if (phase_finish(&batch->stripes, 1)) {
            batch->mixed = !atomic_load(&batch->cancelled);
            if (!batch->mixed) {
                spoil(batch);
            }
            return true;
        }
    }
    return false;
}

bool stoker_batch_mixed(const stoker_batch *batch) {
    return batch->mixed;
}
