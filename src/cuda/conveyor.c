#include "cuda/conveyor.h"

#include "cuda/decoding.h"
#include "cuda/mix.h"

/* A delivery goes in rounds, each of which fills the scratch memory once. Only a single larger
 * parcel makes that grow. */
enum { SCRATCH_BYTES = 16 << 20, DECODING_SCRATCH_BYTES = 64 << 20, MOST_IN_A_ROUND = 1024 };
enum { ROUND_TASK_BYTES = MOST_IN_A_ROUND * sizeof(unpack_task), DECODED_ALIGNMENT = 256 };
enum { BLOCK_THREADS = 256, PIXELS_A_THREAD = 4, MOST_BLOCKS_IN_A_ROW = 4096 };

stoker_status conveyor_start(conveyor *self, const char *nvjpeg, stoker_error *error) {
    RETURN_IF_FAILED(stream_create(&self->stream, error));
    RETURN_IF_FAILED(DRIVER_CALL(error, cuEventCreate, &self->event,
                                 CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING));
    return nvjpeg ? gpu_jpeg_create(nvjpeg, &self->jpeg, error) : STOKER_OK;
}

static void free_scratch(conveyor *self) {
    if (self->scratch) {
        driver.cuMemFree(self->scratch);
    }
    self->scratch = 0;
    self->scratch_size = 0;
}

void conveyor_release(conveyor *self) {
    gpu_jpeg_destroy(self->jpeg);
    free_scratch(self);
    if (self->event) {
        driver.cuEventDestroy(self->event);
    }
    if (self->stream) {
        driver.cuStreamDestroy(self->stream);
    }
}

stoker_status conveyor_await(conveyor *self, CUstream stream, stoker_error *error) {
    RETURN_IF_FAILED(DRIVER_CALL(error, cuEventRecord, self->event, stream));
    return DRIVER_CALL(error, cuEventSynchronize, self->event);
}

/* nvJPEG takes a JPEG from the host's memory. */
static size_t sent_bytes(const parcel_head *head) {
    return head->payload +
           (head->kind == PARCEL_JPEG ? 0 : ROUND_UP(head->payload_size, PARCEL_ALIGNMENT));
}

static size_t decoded_bytes(const parcel_head *head) {
    const size_t pixels = (size_t)head->stored_width * (size_t)head->stored_height;
    return ROUND_UP(pixels * DECODED_CHANNELS, DECODED_ALIGNMENT);
}

/* In the scratch memory lie its tasks, its decoded pixels and its parcels. */
typedef struct round_plan {
    const addressed_parcel *parcels;
    size_t count;
    size_t jpegs;
    size_t decoded_bytes;
    size_t bytes;
    uint64_t most_pixels;
} round_plan;

static size_t usual_scratch(const conveyor *self) {
    return self->jpeg ? DECODING_SCRATCH_BYTES : SCRATCH_BYTES;
}

static round_plan plan_round(const conveyor *self, const addressed_parcel *parcels, size_t left) {
    const size_t room = MAX(usual_scratch(self), self->scratch_size);
    round_plan planned = {.parcels = parcels, .bytes = ROUND_TASK_BYTES};
    while (planned.count < MIN(left, MOST_IN_A_ROUND) && planned.jpegs < MOST_DECODED_AT_ONCE) {
        const parcel_head *const head = parcels[planned.count].head;
        const size_t bytes = planned.bytes + sent_bytes(head) + decoded_bytes(head);
        if (planned.count > 0 && bytes > room) {
            break;
        }
        planned.count++;
        planned.jpegs += head->kind == PARCEL_JPEG;
        planned.decoded_bytes += decoded_bytes(head);
        planned.bytes = bytes;
        planned.most_pixels =
            MAX(planned.most_pixels, (uint64_t)head->shape.width * (uint64_t)head->shape.height);
    }
    return planned;
}

static stoker_status make_room(conveyor *self, size_t bytes, stoker_error *error) {
    if (bytes > self->scratch_size) {
        const size_t size = ROUND_UP(bytes, usual_scratch(self));
        RETURN_IF_FAILED(conveyor_await(self, self->stream, error));
        free_scratch(self);
        RETURN_IF_FAILED(DRIVER_CALL(error, cuMemAlloc, &self->scratch, size));
        self->scratch_size = size;
    }
    return STOKER_OK;
}

static void *pointer_to(CUdeviceptr address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* Parcels that adjoin go in one copy. */
static stoker_status upload(conveyor *self, const round_plan *planned, unpack_task *tasks,
                            stoker_error *error) {
    CUdeviceptr decoded = self->scratch + ROUND_TASK_BYTES;
    CUdeviceptr next = decoded + planned->decoded_bytes;
    size_t pending = 0;
    for (size_t index = 0; index < planned->count; index++) {
        const addressed_parcel *const each = &planned->parcels[index];
        const uint8_t *const end = (const uint8_t *)each->head + sent_bytes(each->head);
        tasks[index] =
            (unpack_task){pointer_to(next), pointer_to(decoded), pointer_to(each->address)};
        decoded += decoded_bytes(each->head);
        next += sent_bytes(each->head);
        pending += sent_bytes(each->head);
        if (index + 1 == planned->count || (const uint8_t *)each[1].head != end) {
            RETURN_IF_FAILED(DRIVER_CALL(error, cuMemcpyHtoDAsync, next - pending, end - pending,
                                         pending, self->stream));
            pending = 0;
        }
    }
    return DRIVER_CALL(error, cuMemcpyHtoDAsync, self->scratch, tasks,
                       planned->count * sizeof *tasks, self->stream);
}

static stoker_status launch(const conveyor *self, CUfunction kernel, uint64_t threads_a_row,
                            size_t rows, void *argument, stoker_error *error) {
    const uint64_t blocks = MIN(threads_a_row / BLOCK_THREADS + 1, MOST_BLOCKS_IN_A_ROW);
    return DRIVER_CALL(error, cuLaunchKernel, kernel, (unsigned)blocks, (unsigned)rows, 1,
                       BLOCK_THREADS, 1, 1, 0, self->stream, &argument, NULL);
}

static stoker_status run_round(conveyor *self, const round_plan *planned, unpack_task *tasks,
                               stoker_error *error) {
    RETURN_IF_FAILED(make_room(self, planned->bytes, error));
    RETURN_IF_FAILED(upload(self, planned, tasks, error));
    if (planned->jpegs > 0) {
        RETURN_IF_FAILED(decode_parcels(self, planned->parcels, tasks, planned->count, error));
    }
    return launch(self, self->gpu->unpack, planned->most_pixels / PIXELS_A_THREAD, planned->count,
                  &self->scratch, error);
}

static stoker_status mix_stack(const conveyor *self, stoker_stack stack, size_t images,
                               stoker_mix mix, stoker_error *error) {
    const size_t item_size = dtype_size(stack.shape.dtype);
    const rectangle box = cut_box(mix, stack.shape.height, stack.shape.width);
    mix_task task = {.stack = stack,
                     .images = images,
                     .item_size = (int32_t)item_size,
                     .cut = mix.cut,
                     .shares = blend_shares_of(mix),
                     .left = box.left,
                     .top = box.top,
                     .right = box.left + box.width,
                     .bottom = box.top + box.height};
    return launch(self, self->gpu->mix, shape_bytes(stack.shape) / item_size, 1, &task, error);
}

static stoker_status queue_work(conveyor *self, const stoker_delivery *delivery, unpack_task *tasks,
                                stoker_error *error) {
    RETURN_IF_FAILED(conveyor_await(self, self->gpu->callers_stream, error));
    for (size_t done = 0; done < delivery->count;) {
        if (atomic_load(&delivery->cancelled)) {
            return FAIL(error, STOKER_CANCELLED, "the loader is closed");
        }
        const round_plan planned =
            plan_round(self, delivery->parcels + done, delivery->count - done);
        RETURN_IF_FAILED(run_round(self, &planned, tasks + done, error));
        done += planned.count;
    }
    const mixer *const mix = &delivery->mix;
    for (size_t stack = 0; stack < mix->stack_count; stack++) {
        for (size_t index = 0; index < mix->mix_count; index++) {
            RETURN_IF_FAILED(
                mix_stack(self, mix->stacks[stack], mix->images, mix->mixes[index], error));
        }
    }
    return STOKER_OK;
}

stoker_status conveyor_deliver(conveyor *self, const stoker_delivery *delivery,
                               stoker_error *error) {
    size_t size = 1 << 12;
    while (size < delivery->count * sizeof(unpack_task)) {
        size *= 2;
    }
    unpack_task *const tasks = self->pinned.allocate(self->pinned.context, size);
    if (!tasks) {
        return FAIL(error, STOKER_NO_MEMORY, "out of pinned memory");
    }
    stoker_error later;
    const stoker_status queued = queue_work(self, delivery, tasks, error);
    const stoker_status done = conveyor_await(self, self->stream, queued ? &later : error);
    self->pinned.release(self->pinned.context, tasks, size);
    return queued ? queued : done;
}
