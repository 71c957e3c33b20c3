#include "cuda/decoding.h"

#include "engine/picture.h"

static stoker_status decode_and_upload(conveyor *self, gpu_jpeg_item item, decoder *codecs,
                                       workspace *space, stoker_error *error) {
    const picture_input input = {.stored = {.bytes = item.file}};
    picture opened;
    RETURN_IF_FAILED(
        picture_open(&opened, input, (stoker_decode_options){0}, codecs, space, error));
    RETURN_IF_FAILED(picture_hold(&opened, opened.held, space, error));
    RETURN_IF_FAILED(DRIVER_CALL(error, cuMemcpyHtoDAsync, (uintptr_t)item.pixels,
                                 opened.opened.pixels.pixels, shape_bytes(opened.opened.shape),
                                 self->stream));
    return conveyor_await(self, self->stream, error);
}

/* This is rare: workers keep back the kinds of file that nvJPEG is known to refuse. */
static stoker_status decode_on_host(conveyor *self, gpu_jpeg_item item, stoker_error *error) {
    decoder codecs = {0};
    workspace space = {0};
    const stoker_status status = decode_and_upload(self, item, &codecs, &space, error);
    decoder_release(&codecs);
    arena_release(&space.scratch);
    return status;
}

/* Halving finds the file at fault, so that no sample's pixels depend on its neighbours. */
static stoker_status decode_group(conveyor *self, const gpu_jpeg_item *items, size_t count,
                                  stoker_error *error) {
    RETURN_IF_FAILED(conveyor_await(self, self->stream, error));
    const stoker_status status = gpu_jpeg_decode(self->jpeg, items, count, self->stream, error);
    if (status != STOKER_UNSUPPORTED) {
        self->decoded += status == STOKER_OK ? count : 0;
        return status;
    }
    if (count == 1) {
        return decode_on_host(self, *items, error);
    }
    RETURN_IF_FAILED(decode_group(self, items, count / 2, error));
    return decode_group(self, items + count / 2, count - count / 2, error);
}

stoker_status decode_parcels(conveyor *self, const addressed_parcel *parcels,
                             const unpack_task *tasks, size_t count, stoker_error *error) {
    gpu_jpeg_item items[MOST_DECODED_AT_ONCE];
    size_t taken = 0;
    for (size_t index = 0; index < count; index++) {
        const parcel_head *const head = parcels[index].head;
        if (head->kind != PARCEL_JPEG) {
            continue;
        }
        const gpu_jpeg_item item = {{part_of(head, head->payload), head->payload_size},
                                    (uint8_t *)tasks[index].decoded,
                                    (size_t)head->stored_width * DECODED_CHANNELS};
        if (self->jpeg && gpu_jpeg_takes(self->jpeg, item.file)) {
            items[taken++] = item;
        } else {
            RETURN_IF_FAILED(decode_on_host(self, item, error));
        }
    }
    return taken > 0 ? decode_group(self, items, taken, error) : STOKER_OK;
}
