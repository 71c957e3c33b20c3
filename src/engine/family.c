#include "engine/family.h"

#include "engine/coordinates.h"

typedef struct family {
    const errand *task;
    pipeline *images;
    const stoker_field *fields;
    size_t field_count;
    size_t slot;
    picture shared;
    stoker_shape stored_shape; /* of the image, which a draft does not change */
    box_list *boxes;           /* one a field, and set for those of boxes; NULL if there are none */
} family;

static bool is_view(const family *self, size_t field) {
    return field_is_view_of(self->fields, field, self->task->field);
}

static bool follows(const family *self, size_t field, size_t view) {
    return self->fields[field].kind > STOKER_FIELD_VIEW && self->fields[field].leader == view;
}

static void turn_to(const family *self, size_t field) {
    self->task->batch->outcomes[self->slot].field = field;
}

static pipeline_job job_for(const family *self, size_t field, picture *input) {
    return (pipeline_job){.input = input,
                          .recipe = &self->fields[field].recipe,
                          .key = self->task->batch->items[self->slot].key,
                          .where = errand_destination(self->task, field, self->slot)};
}

static stoker_status fetch_target(const family *self, size_t field, picture_input *input,
                                  stoker_error *error) {
    turn_to(self, field);
    RETURN_IF_FAILED(errand_fetch(self->task, field, self->slot, input, error));
    if (picture_awaits_survey(*input)) {
        errand_survey(self->task, 1);
    }
    if (self->fields[field].target.parsed) {
        stoker_hook_call call = {
            .kind = STOKER_HOOK_PARSE, .encoded = input->stored.bytes, .callable = (int32_t)field};
        RETURN_IF_FAILED(workspace_call_hook(&self->images->space, &call, error));
        const stoker_shape shape = call.image.shape;
        input->stored = (stored_value){{call.image.pixels, shape_bytes(shape)}, true, shape};
    }
    return STOKER_OK;
}

static stoker_status fetch_annotation(const family *self, size_t field, annotation *fetched,
                                      stoker_error *error) {
    picture_input input;
    RETURN_IF_FAILED(fetch_target(self, field, &input, error));
    if (!input.stored.has_shape) {
        return FAIL(error, STOKER_INVALID, "boxes and keypoints must be arrays, or be parsed");
    }
    stopwatch_enter(&self->images->space.watch, STOKER_STAGE_TRANSFORM);
    *fetched = (annotation){image_dense(input.stored.bytes.data, input.stored.shape),
                            &self->fields[field].target, self->stored_shape};
    return image_align(&fetched->stored, &self->images->space.scratch, error);
}

/* Boxes come before any pixels, since a crop may be drawn from them. */
static stoker_status read_boxes(family *self, stoker_error *error) {
    arena *const memory = &self->images->space.scratch;
    for (size_t field = self->task->field + 1; field < self->field_count; field++) {
        const stoker_field *const target = &self->fields[field];
        if (target->kind != STOKER_FIELD_BOXES || !is_view(self, target->leader)) {
            continue;
        }
        if (!self->boxes) {
            self->boxes = arena_allocate(memory, self->field_count, sizeof *self->boxes);
        }
        if (!self->boxes) {
            return FAIL_NO_MEMORY(error);
        }
        annotation given;
        RETURN_IF_FAILED(fetch_annotation(self, field, &given, error));
        RETURN_IF_FAILED(boxes_read(given, &self->boxes[field], memory, error));
    }
    return STOKER_OK;
}

/* Of several fields of boxes, the first is the one that crops and masks go by. */
static pipeline_job begin_view(family *self, size_t view) {
    pipeline_job job = job_for(self, view, &self->shared);
    for (size_t field = view + 1; field < self->field_count; field++) {
        job.followed |= follows(self, field, view);
        if (follows(self, field, view) && self->fields[field].kind == STOKER_FIELD_BOXES &&
            !job.boxes.boxes) {
            job.boxes = self->boxes[field];
        }
    }
    turn_to(self, view);
    return job;
}

static stoker_status check_same_sides(stoker_shape target, stoker_shape image,
                                      stoker_error *error) {
    if (target.width == image.width && target.height == image.height) {
        return STOKER_OK;
    }
    const bool planar = target.width == image.height && target.channels == image.width;
    return FAIL(error, STOKER_BAD_SAMPLE,
                "it has %dx%d pixels (height x width), but the upright image has %dx%d%s",
                target.height, target.width, image.height, image.width,
                planar ? "; if its channels come first, move them last" : "");
}

static stoker_status write_no_planes(box_list boxes, stoker_shape to, stoker_dtype dtype,
                                     destination where, stoker_error *error) {
    const box_masks masks = {boxes, false};
    const stoker_image none = {.shape = {to.height, to.width, 0, dtype}};
    RETURN_IF_FAILED(planes_check(masks, none.shape, error));
    return planes_write(masks, &none, where, error);
}

static stoker_status run_picture(const family *self, size_t field, box_list boxes, trail taken,
                                 stoker_error *error) {
    const stoker_field *const target = &self->fields[field];
    picture_input input;
    picture opened;
    RETURN_IF_FAILED(fetch_target(self, field, &input, error));
    pipeline_job job = job_for(self, field, &opened);
    job.boxes = boxes;
    const stored_value stored = input.stored;
    if (target->kind == STOKER_FIELD_MASKS && stored.has_shape && stored.shape.height == 0) {
        return write_no_planes(boxes, taken.to, stored.shape.dtype, job.where, error);
    }
    RETURN_IF_FAILED(picture_open(&opened, input, target->recipe.decode, &self->images->codecs,
                                  &self->images->space, error));
    RETURN_IF_FAILED(check_same_sides(opened.opened.shape, self->stored_shape, error));
    if (target->kind == STOKER_FIELD_PAIRED) {
        return pipeline_run(self->images, &job, &taken, error);
    }
    return (target->kind == STOKER_FIELD_MASK ? pipeline_follow : pipeline_follow_planes)(
        self->images, &job, taken, error);
}

static stoker_status run_annotation(const family *self, size_t field, trail taken,
                                    stoker_error *error) {
    const stoker_field *const target = &self->fields[field];
    const destination where = errand_destination(self->task, field, self->slot);
    workspace *const space = &self->images->space;
    if (target->kind == STOKER_FIELD_BOXES) {
        turn_to(self, field);
        return boxes_write(self->boxes[field], &target->target, taken, where, space, error);
    }
    annotation given;
    RETURN_IF_FAILED(fetch_annotation(self, field, &given, error));
    return keypoints_write(given, taken, where, space, error);
}

static stoker_status run_view(family *self, size_t view, stoker_error *error) {
    const pipeline_job job = begin_view(self, view);
    trail taken;
    RETURN_IF_FAILED(pipeline_run(self->images, &job, &taken, error));
    for (size_t field = view + 1; job.followed && field < self->field_count; field++) {
        if (follows(self, field, view)) {
            RETURN_IF_FAILED(self->fields[field].kind < STOKER_FIELD_BOXES
                                 ? run_picture(self, field, job.boxes, taken, error)
                                 : run_annotation(self, field, taken, error));
        }
    }
    return STOKER_OK;
}

/* Several views share one decode, of the rectangle around all that they need. */
static stoker_status share_decode(family *self, stoker_error *error) {
    const size_t first = self->task->field;
    size_t views = 0;
    for (size_t view = first; view < self->field_count; view++) {
        views += is_view(self, view);
    }
    if (views == 1 || self->shared.opened.pixels.pixels) {
        return STOKER_OK;
    }
    rectangle around = {0};
    for (size_t view = first; view < self->field_count; view++) {
        if (is_view(self, view)) {
            const pipeline_job job = begin_view(self, view);
            rectangle region;
            RETURN_IF_FAILED(pipeline_region(self->images, &job, &region, error));
            around = view == first ? region : rectangle_around(around, region);
        }
    }
    turn_to(self, first);
    return picture_hold(&self->shared, around, &self->images->space, error);
}

static stoker_status check_annotated_sides(const family *self, const int32_t *sides,
                                           stoker_error *error) {
    const stoker_item item = self->task->batch->items[self->slot];
    const int32_t height = sides ? sides[2 * item.sample] : 0;
    const int32_t width = sides ? sides[2 * item.sample + 1] : 0;
    const stoker_shape found = self->stored_shape;
    if (height == 0 || (height == found.height && width == found.width)) {
        return STOKER_OK;
    }
    const char *remedy = "use the images that were annotated, or scale the annotations";
    if (height == found.width && width == found.height) {
        remedy = self->fields[self->task->field].recipe.decode.ignore_exif
                     ? "if they describe it as EXIF turns it, leave exif=False out"
                     : "if they describe it before EXIF turns it, give the Loader exif=False";
    }
    return FAIL(error, STOKER_BAD_SAMPLE,
                "it has %dx%d pixels (height x width), but its annotations are for %dx%d; %s",
                found.height, found.width, height, width, remedy);
}

stoker_status family_run(const errand *task, size_t slot, picture_input input,
                         stoker_error *error) {
    family self = {.task = task,
                   .images = &task->self->images,
                   .fields = task->work->options.fields,
                   .field_count = task->work->options.field_count,
                   .slot = slot};
    workspace *const space = &self.images->space;
    RETURN_IF_FAILED(picture_open(&self.shared, input, self.fields[task->field].recipe.decode,
                                  &self.images->codecs, space, error));
    self.stored_shape = self.shared.opened.shape;
    RETURN_IF_FAILED(check_annotated_sides(&self, input.annotated_sides, error));
    RETURN_IF_FAILED(read_boxes(&self, error));
    RETURN_IF_FAILED(share_decode(&self, error));
    const arena_mark kept = arena_now(&space->scratch);
    for (size_t view = task->field; view < self.field_count; view++) {
        if (is_view(&self, view)) {
            RETURN_IF_FAILED(run_view(&self, view, error));
            arena_rewind(&space->scratch, kept);
        }
    }
    return STOKER_OK;
}
