#include "engine/pipeline.h"

#include "engine/packer.h"
#include "transform/convert.h"
#include "transform/draft.h"
#include "transform/tree.h"

/* Gets the pixels that the plan starts from. A leading resize takes them as they are decoded. */
static stoker_status start_canvas(picture *input, const plan *drawn, canvas *made, size_t *applied,
                                  stoker_error *error) {
    arena *const memory = &drawn->space->scratch;
    *made = (canvas){0};
    *applied = plan_first_working_step(drawn);
    if (!input->opened.pixels.pixels && *applied < drawn->count &&
        drawn->steps[*applied].type == &resize_step) {
        resizer resize;
        RETURN_IF_FAILED(
            resizer_start(&resize, &drawn->steps[(*applied)++], drawn->region, memory, error));
        RETURN_IF_FAILED(
            picture_decode(input, drawn->region, &resize, (stoker_image){0}, drawn->space, error));
        return resizer_finish(&resize, memory, &made->image, error);
    }
    RETURN_IF_FAILED(picture_hold(input, drawn->region, drawn->space, error));
    made->image = picture_view(input, drawn->region);
    return STOKER_OK;
}

static stoker_status apply_steps(picture *input, const plan *drawn, size_t end, canvas *made,
                                 stoker_error *error) {
    size_t applied = 0;
    RETURN_IF_FAILED(start_canvas(input, drawn, made, &applied, error));
    return canvas_run(made, drawn, applied, end, error);
}

/* Changes a copy of the steps, so that targets still find those for the full size. */
static stoker_status draft(picture *input, plan *drawn, stoker_error *error) {
    const int32_t factor = draft_factor(drawn);
    double left_margin = 0;
    double top_margin = 0;
    if (factor > 1 && decoder_reduce(&input->opened, factor, &left_margin, &top_margin)) {
        step *const copy = arena_allocate(&drawn->space->scratch, drawn->count + 1, sizeof *copy);
        if (!copy) {
            return FAIL_NO_MEMORY(error);
        }
        drawn->steps = memcpy(copy, drawn->steps, drawn->count * sizeof *copy);
        draft_plan(drawn, input->opened.shape, factor, left_margin, top_margin);
    }
    return STOKER_OK;
}

/* Resizing a sliver by its shorter side can ask for far more pixels than any file holds. */
static stoker_status narrow(plan *drawn, const stoker_recipe *recipe, stoker_error *error) {
    const uint64_t limit = MAX(recipe->decode.max_pixels, STOKER_DEFAULT_MAX_PIXELS);
    plan_narrow(drawn, shape_rectangle(drawn->shape));
    for (size_t index = 0; index < drawn->count; index++) {
        const step *const current = &drawn->steps[index];
        rectangle needed = current->needed;
        if (current->type == &resize_step && current->to.width > current->from.width) {
            /* It widens every row that it is given, before it has fewer of them. */
            needed.height = MAX(needed.height, plan_given(drawn, index).height);
        }
        if ((uint64_t)needed.width * (uint64_t)needed.height > limit &&
            (current->to.width > current->from.width ||
             current->to.height > current->from.height)) {
            return FAIL(error, STOKER_BAD_SAMPLE, "resizing it gives %dx%d pixels, past max_pixels",
                        needed.width, needed.height);
        }
    }
    return STOKER_OK;
}

static stoker_status plan_output_dtype(plan *drawn, const stoker_recipe *recipe,
                                       stoker_error *error) {
    const stoker_dtype from = drawn->shape.dtype;
    const stoker_dtype to = recipe->convert ? recipe->dtype : from;
    if (to < from || to == STOKER_INT32 || (from == STOKER_UINT16 && to == STOKER_FLOAT16)) {
        return FAIL(
            error, STOKER_INVALID,
            "dtype= would lose this image's values; scale them with ToDtype(..., scale=True)");
    }
    plan_convert(drawn, to, SCALING_NONE);
    return STOKER_OK;
}

static stoker_status finish(pipeline *self, const pipeline_job *job, picture *input, plan *drawn,
                            bool planar, stoker_error *error) {
    RETURN_IF_FAILED(narrow(drawn, job->recipe, error));
    const stoker_value form = {
        .shape = drawn->shape, .channels_first = drawn->channels_first, .planar = planar};
    const size_t tail = writer_first_step(drawn);
    const packing_job packing = {&self->output, drawn, tail, form, job->where};
    canvas made;
    if (job->recipe->packing == STOKER_PACK_JPEG && can_pack_jpeg(&packing, input)) {
        stopwatch_enter(&self->space.watch, STOKER_STAGE_WRITE);
        return pack_jpeg(&packing, input, error);
    }
    if (job->recipe->packing && can_pack_levels(&packing)) {
        RETURN_IF_FAILED(apply_steps(input, drawn, tail, &made, error));
        stopwatch_enter(&self->space.watch, STOKER_STAGE_WRITE);
        return pack_levels(&packing, made, error);
    }
    write_target target;
    RETURN_IF_FAILED(destination_claim(job->where, form, shape_bytes(form.shape), &target, error));
    if (!input->opened.pixels.pixels && !planar && plan_first_working_step(drawn) == drawn->count) {
        return picture_decode(input, drawn->region, NULL, image_dense(target.start, form.shape),
                              &self->space, error);
    }
    RETURN_IF_FAILED(apply_steps(input, drawn, tail, &made, error));
    stopwatch_enter(&self->space.watch, STOKER_STAGE_WRITE);
    return writer_write(&self->output, made, drawn, tail, target, error);
}

/* Runs the plan, and then the hook for the route's next operation. */
static stoker_status call_out(const pipeline_job *job, picture *input, plan *drawn, route *chosen,
                              stoker_hook_call *call, stoker_error *error) {
    const stoker_operation *const operation = chosen->operations[chosen->next++].operation;
    canvas made;
    RETURN_IF_FAILED(narrow(drawn, job->recipe, error));
    RETURN_IF_FAILED(apply_steps(input, drawn, drawn->count, &made, error));
    RETURN_IF_FAILED(canvas_settle(&made, &drawn->space->scratch, error));
    *call = (stoker_hook_call){.kind = STOKER_HOOK_TRANSFORM,
                               .callable = operation_integer(operation, 0),
                               .key = operation_key(operation, job->key),
                               .image = made.image,
                               .channels_first = drawn->channels_first};
    RETURN_IF_FAILED(workspace_call_hook(drawn->space, call, error));
    const stoker_shape shape = call->image.shape;
    if (job->followed &&
        (shape.width != drawn->shape.width || shape.height != drawn->shape.height)) {
        return FAIL(error, STOKER_INVALID,
                    "a callable changed the image's size, and its targets cannot follow that");
    }
    return STOKER_OK;
}

/* Draws the plan as far as the first call of the hook. */
static stoker_status begin(pipeline *self, const pipeline_job *job, route *chosen, plan *drawn,
                           stoker_error *error) {
    const stoker_recipe *const recipe = job->recipe;
    stopwatch_enter(&self->space.watch, STOKER_STAGE_TRANSFORM);
    if (job->input->opened.shape.dtype > STOKER_FLOAT32) {
        return FAIL(error, STOKER_INVALID, "an image must be uint8, uint16 or float32");
    }
    RETURN_IF_FAILED(tree_choose(recipe->operations, recipe->operation_count, job->key,
                                 &self->space.scratch, chosen, error));
    RETURN_IF_FAILED(
        plan_start(drawn, job->input->opened.shape, chosen->count, &self->space, error));
    drawn->boxes = job->boxes;
    return route_draw(chosen, drawn, error);
}

stoker_status pipeline_region(pipeline *self, const pipeline_job *job, rectangle *region,
                              stoker_error *error) {
    route chosen;
    plan drawn;
    RETURN_IF_FAILED(begin(self, job, &chosen, &drawn, error));
    RETURN_IF_FAILED(narrow(&drawn, job->recipe, error));
    *region = drawn.region;
    return STOKER_OK;
}

stoker_status pipeline_run(pipeline *self, const pipeline_job *job, trail *taken,
                           stoker_error *error) {
    route chosen;
    plan drawn;
    picture replied;
    RETURN_IF_FAILED(begin(self, job, &chosen, &drawn, error));
    for (picture *input = job->input;; input = &replied) {
        plan running = drawn;
        if (job->recipe->draft) {
            RETURN_IF_FAILED(draft(input, &running, error));
        }
        if (chosen.next == chosen.count) {
            *taken = plan_trail(&drawn);
            RETURN_IF_FAILED(plan_output_dtype(&running, job->recipe, error));
            return finish(self, job, input, &running,
                          running.channels_first && !job->recipe->channels_last, error);
        }
        stoker_hook_call call;
        RETURN_IF_FAILED(call_out(job, input, &running, &chosen, &call, error));
        replied = picture_of(call.image);
        plan_resume(&drawn, call.image.shape, call.channels_first);
        RETURN_IF_FAILED(route_draw(&chosen, &drawn, error));
    }
}

stoker_status pipeline_follow(pipeline *self, const pipeline_job *job, trail taken,
                              stoker_error *error) {
    plan drawn;
    stopwatch_enter(&self->space.watch, STOKER_STAGE_TRANSFORM);
    RETURN_IF_FAILED(
        follow_with_mask(taken, job->input->opened.shape, true, &drawn, &self->space, error));
    drawn.channels_first = taken.channels_first;
    const bool planar = taken.channels_first && !job->recipe->channels_last;
    return finish(self, job, job->input, &drawn, planar, error);
}

stoker_status pipeline_follow_planes(pipeline *self, const pipeline_job *job, trail taken,
                                     stoker_error *error) {
    const stoker_shape shape = job->input->opened.shape;
    box_masks masks = {job->boxes, job->recipe->decode.content == STOKER_CONTENT_OBJECT_PLANES};
    plan drawn;
    canvas made;
    stopwatch_enter(&self->space.watch, STOKER_STAGE_TRANSFORM);
    RETURN_IF_FAILED(planes_check(masks, shape, error));
    RETURN_IF_FAILED(follow_boxes(taken, job->boxes, &masks.boxes, &self->space, error));
    RETURN_IF_FAILED(follow_with_mask(taken, shape, false, &drawn, &self->space, error));
    RETURN_IF_FAILED(narrow(&drawn, job->recipe, error));
    RETURN_IF_FAILED(apply_steps(job->input, &drawn, drawn.count, &made, error));
    stopwatch_enter(&self->space.watch, STOKER_STAGE_WRITE);
    return planes_write(masks, &made.image, job->where, error);
}

void pipeline_release(pipeline *self) {
    decoder_release(&self->codecs);
    arena_release(&self->space.scratch);
}
