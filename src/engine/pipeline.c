#include "engine/pipeline.h"

#include "codec/mode.h"
#include "transform/convert.h"
#include "transform/draft.h"
#include "transform/operation.h"
#include "transform/resize.h"

/* One image on its way. */
typedef struct journey {
    workspace *space;
    const stoker_recipe *recipe;
    opened_image input; /* of the plan; it is yet to be decoded if it has no pixels */
    plan drawn;
    size_t applied;     /* how many of the plan's steps `image` has been through */
    stoker_image image; /* the part that the next step needs */
} journey;

/* Hands a decoder's strips to the resizer if there is one, and otherwise collects them. */
typedef struct intake {
    row_sink sink;
    workspace *space;
    const resizer *resize;
    stoker_image collected;
} intake;

static stoker_status take_strip(row_sink *sink, const stoker_image *strip, int32_t top,
                                stoker_error *error) {
    const intake *const self = (intake *)sink;
    if (self->resize) {
        stopwatch_enter(&self->space->watch, STOKER_STAGE_TRANSFORM);
        resizer_push(self->resize, strip, top);
        stopwatch_enter(&self->space->watch, STOKER_STAGE_DECODE);
    } else {
        const stoker_image rows = image_rows(&self->collected, top, strip->shape.height);
        image_copy(strip, &rows);
    }
    return workspace_check(self->space, error);
}

static stoker_status decode_region(journey *trip, const resizer *resize, stoker_image collected,
                                   stoker_error *error) {
    intake taker = {{take_strip}, trip->space, resize, collected};
    const stoker_stage left = stopwatch_enter(&trip->space->watch, STOKER_STAGE_DECODE);
    const stoker_status status = decoder_read(&trip->input, trip->drawn.region, &taker.sink, error);
    stopwatch_enter(&trip->space->watch, left);
    return status;
}

/* Gets the pixels that the plan starts from. A leading resize takes them as they are decoded. */
static stoker_status start_image(journey *trip, stoker_error *error) {
    const plan *const drawn = &trip->drawn;
    arena *const memory = &trip->space->scratch;
    trip->applied = plan_first_working_step(drawn);
    if (trip->input.pixels.pixels) {
        trip->image = image_view(&trip->input.pixels, drawn->region);
        return STOKER_OK;
    }
    if (trip->applied < drawn->count && drawn->steps[trip->applied].kind == STEP_RESIZE) {
        resizer resize;
        RETURN_IF_FAILED(
            resizer_start(&resize, &drawn->steps[trip->applied++], drawn->region, memory, error));
        RETURN_IF_FAILED(decode_region(trip, &resize, (stoker_image){0}, error));
        return resizer_finish(&resize, memory, &trip->image, error);
    }
    const stoker_shape shape =
        shape_resized(trip->input.shape, drawn->region.width, drawn->region.height);
    RETURN_IF_FAILED(image_allocate(memory, shape, &trip->image, error));
    return decode_region(trip, NULL, trip->image, error);
}

static stoker_status apply_steps(journey *trip, size_t end, stoker_error *error) {
    RETURN_IF_FAILED(start_image(trip, error));
    for (; trip->applied < end; trip->applied++) {
        const step *const current = &trip->drawn.steps[trip->applied];
        if (step_type_of(current)->apply) {
            RETURN_IF_FAILED(workspace_check(trip->space, error));
            RETURN_IF_FAILED(
                step_type_of(current)->apply(current, plan_given(&trip->drawn, trip->applied),
                                             &trip->image, &trip->space->scratch, error));
        }
    }
    return STOKER_OK;
}

static void draft(journey *trip) {
    const int32_t factor = draft_factor(&trip->drawn);
    double left_margin = 0;
    double top_margin = 0;
    if (factor > 1 && decoder_reduce(&trip->input, factor, &left_margin, &top_margin)) {
        draft_plan(&trip->drawn, trip->input.shape, factor, left_margin, top_margin);
    }
}

/* Decodes the whole image into the cache, if there is room, and goes on from there. */
static stoker_status keep(journey *trip, cache_place place, stoker_error *error) {
    cached_image *const kept = image_cache_reserve(place.cache, trip->input.shape);
    if (!kept) {
        return STOKER_OK;
    }
    const stoker_image pixels = image_dense(kept->pixels, kept->shape);
    stoker_status status = STOKER_OK;
    if (trip->input.pixels.pixels) {
        image_copy(&trip->input.pixels, &pixels);
    } else {
        trip->drawn.region = shape_rectangle(kept->shape);
        status = decode_region(trip, NULL, pixels, error);
    }
    if (status != STOKER_OK) {
        image_cache_cancel(place.cache, kept);
        return status;
    }
    const cached_image *const published = image_cache_publish(place, kept);
    trip->input.pixels = image_dense(published->pixels, published->shape);
    trip->input.shape = published->shape;
    return STOKER_OK;
}

/* Resizing a sliver by its shorter side can ask for far more pixels than any file holds. */
static stoker_status narrow(journey *trip, stoker_error *error) {
    const uint64_t given = trip->recipe->decode.max_pixels;
    const uint64_t limit = MAX(given, STOKER_DEFAULT_MAX_PIXELS);
    plan_narrow(&trip->drawn);
    for (size_t index = 0; index < trip->drawn.count; index++) {
        const step *const current = &trip->drawn.steps[index];
        const rectangle needed = current->needed;
        if (current->kind == STEP_RESIZE &&
            (uint64_t)needed.width * (uint64_t)needed.height > limit) {
            return FAIL(error, STOKER_BAD_SAMPLE, "resizing it gives %dx%d pixels, past max_pixels",
                        needed.width, needed.height);
        }
    }
    return STOKER_OK;
}

static stoker_status plan_output_dtype(journey *trip, stoker_error *error) {
    const stoker_dtype from = trip->drawn.shape.dtype;
    const stoker_dtype to = trip->recipe->convert ? trip->recipe->dtype : from;
    if (to < from || (from == STOKER_UINT16 && to == STOKER_FLOAT16)) {
        return FAIL(
            error, STOKER_INVALID,
            "dtype= would lose this image's values; scale them with ToDtype(..., scale=True)");
    }
    plan_convert(&trip->drawn, to, SCALING_NONE);
    return STOKER_OK;
}

static stoker_status finish(journey *trip, writer *output, destination where, stoker_error *error) {
    const plan *const drawn = &trip->drawn;
    RETURN_IF_FAILED(plan_output_dtype(trip, error));
    RETURN_IF_FAILED(narrow(trip, error));
    const stoker_value form = {.shape = drawn->shape,
                               .channels_first = drawn->channels_first,
                               .planar = drawn->channels_first && !trip->recipe->channels_last};
    write_target target;
    RETURN_IF_FAILED(destination_claim(where, form, shape_bytes(form.shape), &target, error));
    if (!trip->input.pixels.pixels && !form.planar &&
        plan_first_working_step(drawn) == drawn->count) {
        return decode_region(trip, NULL, image_dense(target.start, form.shape), error);
    }
    size_t tail = drawn->count;
    while (tail > 0 && !step_type_of(&drawn->steps[tail - 1])->map_back) {
        tail--;
    }
    RETURN_IF_FAILED(apply_steps(trip, tail, error));
    stopwatch_enter(&trip->space->watch, STOKER_STAGE_WRITE);
    return writer_write(output, trip->image, drawn->steps + tail, drawn->count - tail, target,
                        &trip->space->scratch, error);
}

/* Runs the plan and then the hook, whose reply is the next plan's input. */
static stoker_status call_out(journey *trip, const stoker_operation *operation, uint64_t key,
                              stoker_error *error) {
    RETURN_IF_FAILED(narrow(trip, error));
    RETURN_IF_FAILED(apply_steps(trip, trip->drawn.count, error));
    stoker_hook_call call = {.kind = STOKER_HOOK_TRANSFORM,
                             .callable = operation_integer(operation, 0),
                             .key = operation_key(operation, key),
                             .image = trip->image,
                             .channels_first = trip->drawn.channels_first};
    RETURN_IF_FAILED(workspace_call_hook(trip->space, &call, error));
    trip->input = (opened_image){.shape = call.image.shape, .pixels = call.image};
    trip->drawn.channels_first = call.channels_first;
    return STOKER_OK;
}

static stoker_status open_pixels(journey *trip, stored_value stored, stoker_error *error) {
    arena *const memory = &trip->space->scratch;
    const stoker_mode mode = trip->recipe->decode.mode;
    const stoker_shape shape = mode_shape(stored.shape, mode);
    const stoker_image given = image_dense(stored.bytes.data, stored.shape);
    trip->input = (opened_image){.shape = shape, .pixels = given};
    if (shape.channels != stored.shape.channels &&
        (stored.shape.dtype == STOKER_FLOAT32 || stored.shape.channels > 4)) {
        return FAIL(error, STOKER_INVALID,
                    "only integer pixels of up to 4 channels have a mode; leave mode= out");
    }
    if (stored.shape.dtype != STOKER_FLOAT32 && !shape_equal(shape, stored.shape)) {
        RETURN_IF_FAILED(image_allocate(memory, shape, &trip->input.pixels, error));
        mode_convert(&given, &trip->input.pixels);
    } else if ((uintptr_t)given.pixels % dtype_size(stored.shape.dtype) != 0) {
        RETURN_IF_FAILED(image_allocate(memory, stored.shape, &trip->input.pixels, error));
        image_copy(&given, &trip->input.pixels);
    }
    trip->input.shape = trip->input.pixels.shape;
    return STOKER_OK;
}

stoker_status pipeline_run(pipeline *self, const stoker_recipe *recipe, pipeline_input input,
                           uint64_t key, destination where, stoker_error *error) {
    journey trip = {.space = &self->space, .recipe = recipe};
    if (input.stored.has_shape) {
        RETURN_IF_FAILED(open_pixels(&trip, input.stored, error));
    } else {
        stopwatch_enter(&self->space.watch, STOKER_STAGE_DECODE);
        RETURN_IF_FAILED(decoder_open(&self->codecs, input.stored.bytes, input.prepared,
                                      recipe->decode, &self->space, &trip.input, error));
        if (input.place.cache) {
            RETURN_IF_FAILED(keep(&trip, input.place, error));
        }
    }
    stopwatch_enter(&self->space.watch, STOKER_STAGE_TRANSFORM);
    for (size_t next = 0;; next++) {
        size_t taken = 0;
        const size_t left = recipe->operation_count - next;
        RETURN_IF_FAILED(plan_draw(&trip.drawn, trip.input.shape, trip.drawn.channels_first,
                                   left ? recipe->operations + next : NULL, left, key,
                                   &self->space.scratch, &taken, error));
        if (recipe->draft) {
            draft(&trip);
        }
        if (taken == left) {
            return finish(&trip, &self->output, where, error);
        }
        next += taken;
        RETURN_IF_FAILED(call_out(&trip, &recipe->operations[next], key, error));
    }
}

void pipeline_release(pipeline *self) {
    decoder_release(&self->codecs);
    arena_release(&self->space.scratch);
}
