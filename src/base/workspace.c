#include "base/workspace.h"

#include "base/image.h"

typedef struct pending_reply {
    arena *memory;
    bool given;
} pending_reply;

stoker_status stoker_hook_reply(stoker_hook_call *call, const stoker_image *image,
                                bool channels_first, stoker_error *error) {
    pending_reply *const reply = call->internal;
    const stoker_shape shape = image->shape;
    /* A sample may have no boxes, and a mask may be int32. */
    const bool parsed = call->kind == STOKER_HOOK_PARSE;
    const bool mask =
        call->kind == STOKER_HOOK_DECODE && call->options->content == STOKER_CONTENT_MASK;
    if (shape.height < (parsed ? 0 : 1) || shape.width < 1 || shape.channels < 1 ||
        (shape.dtype > STOKER_FLOAT32 && !((parsed || mask) && shape.dtype == STOKER_INT32))) {
        return FAIL(error, STOKER_INVALID,
                    "a callable must return uint8, uint16 or float32 pixels, and at least one");
    }
    stoker_image copy;
    RETURN_IF_FAILED(image_allocate(reply->memory, shape, &copy, error));
    image_copy(image, &copy);
    call->image = copy;
    call->channels_first = channels_first;
    reply->given = true;
    return STOKER_OK;
}

stoker_status workspace_call_hook(workspace *space, stoker_hook_call *call, stoker_error *error) {
    if (!space->hook.run) {
        return FAIL(error, STOKER_UNSUPPORTED, "this needs a hook, and the engine has none");
    }
    RETURN_IF_FAILED(workspace_check(space, error));
    pending_reply reply = {&space->scratch, false};
    call->internal = &reply;
    const stoker_stage left = stopwatch_enter(&space->watch, STOKER_STAGE_HOOK);
    const stoker_status status = space->hook.run(space->hook.context, call, error);
    stopwatch_enter(&space->watch, left);
    call->internal = NULL;
    if (status == STOKER_OK && !reply.given) {
        return FAIL(error, STOKER_INVALID, "the hook did not reply");
    }
    return status;
}
