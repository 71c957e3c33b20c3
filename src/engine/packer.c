#include "engine/packer.h"

#include "codec/jpeg/plain.h"
#include "codec/orientation.h"

/* Hardware decoders refuse sides outside these; more pixels would need too much device memory. */
enum { SHORTEST_JPEG_SIDE = 64, LONGEST_JPEG_SIDE = 16384, MOST_JPEG_PIXELS = 1 << 24 };

enum { TABLE_BYTES = LEVELS * sizeof(uint32_t) };

/* Gives the next part of a parcel its offset. */
static uint64_t reserve(parcel_head *head, size_t size) {
    const uint64_t offset = head->payload;
    head->payload += ROUND_UP(size, PARCEL_ALIGNMENT);
    return offset;
}

static size_t patch_bytes(const stoker_image *pixels) {
    return pixels->stride ? shape_bytes(pixels->shape) : shape_row_bytes(pixels->shape);
}

static void reserve_finish(parcel_head *head, const finishing *left) {
    size_t size = ROUND_UP(left->patch_count * sizeof(parcel_patch), PARCEL_ALIGNMENT);
    for (size_t index = 0; index < left->patch_count; index++) {
        size += ROUND_UP(patch_bytes(&left->patches[index].pixels), PARCEL_ALIGNMENT);
    }
    head->table = left->table ? reserve(head, (size_t)head->shape.channels * TABLE_BYTES) : 0;
    head->patches = reserve(head, size);
    head->patch_count = (int32_t)left->patch_count;
}

static void write_finish(parcel_head *head, const finishing *left) {
    uint8_t *const start = (uint8_t *)head;
    if (left->table) {
        memcpy(start + head->table, left->table->values,
               (size_t)head->shape.channels * TABLE_BYTES);
    }
    parcel_patch *const written = (parcel_patch *)(start + head->patches);
    uint64_t next = head->patches + ROUND_UP(left->patch_count * sizeof *written, PARCEL_ALIGNMENT);
    for (size_t index = 0; index < left->patch_count; index++) {
        const rectangle covered = left->patches[index].covered;
        const stoker_image *const pixels = &left->patches[index].pixels;
        const stoker_image from = image_rows(pixels, 0, pixels->stride ? covered.height : 1);
        const stoker_image to = image_dense(start + next, from.shape);
        image_copy(&from, &to);
        written[index] =
            (parcel_patch){covered.left,   covered.top, covered.width,
                           covered.height, next,        pixels->stride ? to.stride : 0};
        next += ROUND_UP(patch_bytes(pixels), PARCEL_ALIGNMENT);
    }
}

/* Claims the parcel, and writes its head, its table and its patches. */
static stoker_status start_parcel(const packing_job *job, parcel_head planned, const canvas *made,
                                  parcel_head **head, stoker_error *error) {
    finishing left = {0};
    if (job->tail < job->drawn->count) {
        RETURN_IF_FAILED(writer_defer(job->output, made, job->drawn, job->tail, &left, error));
    }
    reserve_finish(&planned, &left);
    RETURN_IF_FAILED(destination_claim_parcel(job->where, job->form, &planned, head, error));
    write_finish(*head, &left);
    return STOKER_OK;
}

bool can_pack_levels(const packing_job *job) {
    return writer_can_defer(job->drawn, job->tail) &&
           (size_t)job->form.shape.width * (size_t)job->form.shape.height > TABLE_BYTES / 2;
}

stoker_status pack_levels(const packing_job *job, canvas made, stoker_error *error) {
    parcel_head *head = NULL;
    const parcel_head planned =
        parcel_head_for(PARCEL_LEVELS, job->form, shape_bytes(made.image.shape));
    RETURN_IF_FAILED(start_parcel(job, planned, &made, &head, error));
    const stoker_image levels = image_dense((uint8_t *)head + head->payload, made.image.shape);
    image_copy(&made.image, &levels);
    return STOKER_OK;
}

static bool only_frames(const plan *drawn, size_t end) {
    size_t resizes = 0;
    for (const step *each = drawn->steps; each < drawn->steps + end; each++) {
        resizes += each->type == &resize_step;
        if (each->type != &resize_step && each->type != &crop_step && each->type != &flip_step) {
            return false;
        }
    }
    return resizes <= 1;
}

bool can_pack_jpeg(const packing_job *job, const picture *input) {
    const opened_image *const opened = &input->opened;
    if (opened->pixels.pixels || opened->format != &jpeg_codec || opened->job.reduction > 1 ||
        opened->job.prepared->state != SCAN_READY) {
        return false;
    }
    const frame *const header = &opened->job.prepared->header;
    return opened->job.options.content == STOKER_CONTENT_PICTURE &&
           MIN(header->width, header->height) >= SHORTEST_JPEG_SIDE &&
           MAX(header->width, header->height) <= LONGEST_JPEG_SIDE &&
           header->width * header->height <= MOST_JPEG_PIXELS &&
           opened->shape.channels >= header->component_count && plain_jpeg_possible(header) &&
           only_frames(job->drawn, job->tail) &&
           (job->tail == job->drawn->count || writer_can_defer(job->drawn, job->tail));
}

static size_t record_size(const filter_axis *weights) {
    return AXIS_WEIGHTS + (size_t)weights->taps;
}

static void reserve_axis(parcel_head *head, parcel_axis *axis, const filter_axis *weights) {
    axis->taps = weights->taps;
    axis->records = reserve(head, (size_t)weights->count * record_size(weights) * sizeof(int32_t));
}

static void write_axis(parcel_head *head, const parcel_axis *axis, const filter_axis *weights) {
    const size_t taps = (size_t)weights->taps;
    int32_t *record = (int32_t *)((uint8_t *)head + axis->records);
    for (size_t index = 0; index < (size_t)weights->count; index++) {
        record[AXIS_FIRST] = weights->first[index];
        record[AXIS_LENGTH] = weights->length[index];
        memcpy(record + AXIS_WEIGHTS, weights->weights + index * taps, taps * sizeof *record);
        record += record_size(weights);
    }
}

/* Narrowing has done the crops' work. Gives the resize, or NULL. */
static const step *frame_parcel(parcel_head *head, const opened_image *opened, const plan *drawn,
                                size_t end) {
    const int orientation = opened->job.orientation;
    const rectangle stored = orientation_map_back(drawn->region, opened->shape, orientation);
    head->stored_width = opened->job.shape.width;
    head->stored_height = opened->job.shape.height;
    head->left = stored.left;
    head->top = stored.top;
    head->transposed = orientation_transposes(orientation);
    head->across.inputs = drawn->region.width;
    head->across.mirrored_before = orientation_mirrors_across(orientation);
    head->down.inputs = drawn->region.height;
    head->down.mirrored_before = orientation_mirrors_down(orientation);
    const step *resize = NULL;
    for (const step *each = drawn->steps; each < drawn->steps + end; each++) {
        if (each->type == &resize_step) {
            resize = each;
        } else if (each->type == &flip_step) {
            parcel_axis *const axis = each->flip.horizontal ? &head->across : &head->down;
            *(resize ? &axis->mirrored_after : &axis->mirrored_before) ^= true;
        }
    }
    return resize;
}

stoker_status pack_jpeg(const packing_job *job, const picture *input, stoker_error *error) {
    const plain_jpeg file = plain_jpeg_of(&input->opened.job.prepared->header);
    parcel_head planned = parcel_head_for(PARCEL_JPEG, job->form, plain_jpeg_size(&file));
    const step *const resize = frame_parcel(&planned, &input->opened, job->drawn, job->tail);
    filter_axis across = {0};
    filter_axis down = {0};
    if (resize) {
        RETURN_IF_FAILED(
            resize_weights(resize, &job->drawn->space->scratch, &across, &down, error));
        reserve_axis(&planned, &planned.across, &across);
        reserve_axis(&planned, &planned.down, &down);
    }
    parcel_head *head = NULL;
    const canvas nothing = {0};
    RETURN_IF_FAILED(start_parcel(job, planned, &nothing, &head, error));
    write_axis(head, &head->across, &across);
    write_axis(head, &head->down, &down);
    plain_jpeg_write(&file, (uint8_t *)head + head->payload);
    return STOKER_OK;
}
