#include "engine/clip.h"

#include "codec/mode.h"
#include "codec/orientation.h"

typedef struct clip {
    const errand *task;
    size_t slot;
    size_t frames;
    clip_room *rooms; /* one a field */
    bool *filled;     /* one a frame */
} clip;

static const stoker_field *field_of(const clip *self, size_t field) {
    return &self->task->work->options.fields[field];
}

static stoker_status turn_upright(stoker_image *pixels, int orientation, arena *memory,
                                  stoker_error *error) {
    if (orientation == 1) {
        return STOKER_OK;
    }
    orientation_sink turner;
    const stoker_shape upright = orientation_shape(pixels->shape, orientation);
    RETURN_IF_FAILED(orientation_sink_init(&turner, upright, orientation, memory, error));
    RETURN_IF_FAILED(turner.sink.push(&turner.sink, pixels, 0, error));
    *pixels = turner.upright;
    return STOKER_OK;
}

static stoker_status run_view(const clip *self, size_t view, stoker_image pixels,
                              stoker_error *error) {
    picture input = picture_of(pixels);
    pipeline_job job = {.input = &input,
                        .recipe = &field_of(self, view)->recipe,
                        .key = self->task->batch->items[self->slot].key,
                        .where = errand_destination(self->task, view, self->slot)};
    trail taken;
    job.where.room = &self->rooms[view];
    return pipeline_run(&self->task->self->images, &job, &taken, error);
}

static stoker_status run_views(const clip *self, const stoker_frame *given, stoker_error *error) {
    const size_t first = self->task->field;
    const stoker_decode_options options = field_of(self, first)->recipe.decode;
    arena *const memory = &self->task->self->images.space.scratch;
    stoker_image pixels = given->pixels;
    RETURN_IF_FAILED(mode_apply(&pixels, options.mode, memory, error));
    RETURN_IF_FAILED(
        turn_upright(&pixels, options.ignore_exif ? 1 : given->orientation, memory, error));
    const arena_mark kept = arena_now(memory);
    for (size_t view = first; view < self->task->batch->field_count; view++) {
        if (field_is_view_of(field_of(self, 0), view, first)) {
            self->rooms[view].frames = self->frames;
            self->rooms[view].position = given->position;
            RETURN_IF_FAILED(run_view(self, view, pixels, error));
            arena_rewind(memory, kept);
        }
    }
    return STOKER_OK;
}

static bool fits(const clip *self, const stoker_frame *given) {
    const stoker_shape shape = given->pixels.shape;
    return given->position < self->frames && given->orientation >= 1 &&
           given->orientation <= LAST_ORIENTATION && shape.height >= 1 && shape.width >= 1 &&
           shape.channels == 3 && shape.dtype == STOKER_UINT8;
}

stoker_status stoker_hook_frame(stoker_hook_call *call, const stoker_frame *given,
                                stoker_error *error) {
    const clip *const self = call->internal;
    if (call->kind != STOKER_HOOK_CLIP || (given && !fits(self, given))) {
        return FAIL(error, STOKER_INVALID, "a frame must be RGB, and have a place in a clip");
    }
    workspace *const space = &self->task->self->images.space;
    RETURN_IF_FAILED(workspace_check(space, error));
    if (!given) {
        return STOKER_OK;
    }
    const arena_mark start = arena_now(&space->scratch);
    const stoker_status status = run_views(self, given, error);
    arena_rewind(&space->scratch, start);
    stopwatch_enter(&space->watch, STOKER_STAGE_DECODE);
    self->filled[given->position] = status == STOKER_OK;
    return status;
}

stoker_status clip_run(const errand *task, size_t slot, picture_input video, stoker_error *error) {
    workspace *const space = &task->self->images.space;
    const stoker_field *const field = &task->work->options.fields[task->field];
    const size_t field_count = task->batch->field_count;
    clip self = {task, slot, field->frames,
                 arena_allocate(&space->scratch, field_count, sizeof *self.rooms),
                 arena_allocate(&space->scratch, field->frames, sizeof *self.filled)};
    if (!self.rooms || !self.filled) {
        return FAIL_NO_MEMORY(error);
    }
    memset(self.rooms, 0, field_count * sizeof *self.rooms);
    memset(self.filled, 0, self.frames * sizeof *self.filled);
    stoker_hook_call call = {.kind = STOKER_HOOK_CLIP,
                             .encoded = video.stored.bytes,
                             .options = &field->recipe.decode,
                             .callable = (int32_t)task->field,
                             .key = task->batch->items[slot].key,
                             .internal = &self,
                             .path = video.path};
    stopwatch_enter(&space->watch, STOKER_STAGE_DECODE);
    RETURN_IF_FAILED(space->hook.run(space->hook.context, &call, error));
    return memchr(self.filled, false, self.frames)
               ? FAIL(error, STOKER_INVALID, "the hook left out a frame")
               : STOKER_OK;
}
