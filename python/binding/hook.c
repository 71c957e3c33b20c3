/* Lets a worker call the Hook of _hook.py. Python only ever sees copies of a worker's memory. */
#include "binding.h"

static size_t row_bytes(stoker_shape shape) {
    const size_t item_size = shape.dtype == STOKER_FLOAT32 || shape.dtype == STOKER_INT32 ? 4
                             : shape.dtype == STOKER_UINT8                                ? 1
                                                                                          : 2;
    return (size_t)shape.width * (size_t)shape.channels * item_size;
}

static PyObject *copy_pixels(const stoker_image *image) {
    const size_t size = row_bytes(image->shape);
    PyObject *const copy =
        PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)size * image->shape.height);
    for (int32_t row = 0; copy && row < image->shape.height; row++) {
        memcpy(PyByteArray_AsString(copy) + (size_t)row * size, image->pixels + row * image->stride,
               size);
    }
    return copy;
}

static PyObject *call_python(PyObject *hook, const stoker_hook_call *call) {
    if (call->kind == STOKER_HOOK_DECODE) {
        return PyObject_CallMethod(
            hook, "decode", "y#iiKOO", (const char *)call->encoded.data,
            (Py_ssize_t)call->encoded.size, (int)call->options->mode,
            (int)!call->options->ignore_exif, (unsigned long long)call->options->max_pixels,
            call->options->content == STOKER_CONTENT_MASK ? Py_True : Py_False,
            call->options->as_pillow ? Py_True : Py_False);
    }
    if (call->kind == STOKER_HOOK_PARSE) {
        const char *const text = call->encoded.size ? (const char *)call->encoded.data : "";
        return PyObject_CallMethod(hook, "parse", "iy#", call->callable, text,
                                   (Py_ssize_t)call->encoded.size);
    }
    const stoker_shape shape = call->image.shape;
    return PyObject_CallMethod(hook, "transform", "iK(Niiiiii)", call->callable,
                               (unsigned long long)call->key, copy_pixels(&call->image),
                               shape.height, shape.width, shape.channels, (int)shape.dtype,
                               (int)call->channels_first, 0);
}

/* The result is pixels with their form, or the number under which the hook kept an exception. */
static stoker_status take_result(PyObject *result, stoker_hook_call *call, stoker_error *error) {
    if (PyLong_Check(result)) {
        error->code = (int32_t)PyLong_AsLong(result);
        return STOKER_HOOK_FAILED;
    }
    Py_buffer pixels;
    stoker_shape shape;
    int channels_first = 0;
    if (!PyArg_ParseTuple(result, "y*iiiip", &pixels, &shape.height, &shape.width, &shape.channels,
                          &shape.dtype, &channels_first)) {
        return STOKER_HOOK_FAILED;
    }
    const stoker_image image = {pixels.buf, (ptrdiff_t)row_bytes(shape), shape};
    const stoker_status status = stoker_hook_reply(call, &image, channels_first, error);
    PyBuffer_Release(&pixels);
    return status;
}

static stoker_status make_pixels(PyObject *hook, stoker_hook_call *call, stoker_error *error) {
    PyObject *const result = call_python(hook, call);
    const stoker_status status = result ? take_result(result, call, error) : STOKER_HOOK_FAILED;
    Py_XDECREF(result);
    return status;
}

/* Takes what `Hook.clip` yields. */
static stoker_status take_frame(PyObject *yielded, stoker_hook_call *call, stoker_error *error) {
    if (yielded == Py_None) {
        return stoker_hook_frame(call, NULL, error);
    }
    if (PyLong_Check(yielded)) {
        return take_result(yielded, call, error);
    }
    Py_buffer rows;
    stoker_frame frame = {.pixels.shape = {.channels = 3, .dtype = STOKER_UINT8}};
    stoker_shape *const shape = &frame.pixels.shape;
    if (!PyArg_ParseTuple(yielded, "y*niiin", &rows, &frame.pixels.stride, &shape->height,
                          &shape->width, &frame.orientation, &frame.position)) {
        return STOKER_HOOK_FAILED;
    }
    frame.pixels.pixels = rows.buf;
    stoker_error own = *error;
    PyThreadState *const thread = PyEval_SaveThread();
    const stoker_status status = stoker_hook_frame(call, &frame, &own);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&rows);
    *error = status == STOKER_OK ? *error : own;
    return status;
}

static stoker_status take_clip(PyObject *hook, stoker_hook_call *call, stoker_error *error) {
    const char *const bytes = call->encoded.size ? (const char *)call->encoded.data : "";
    PyObject *const video = call->path
                                ? PyUnicode_DecodeFSDefault(call->path)
                                : PyBytes_FromStringAndSize(bytes, (Py_ssize_t)call->encoded.size);
    PyObject *const frames = PyObject_CallMethod(hook, "clip", "iKN", call->callable,
                                                 (unsigned long long)call->key, video);
    stoker_status status = frames ? STOKER_OK : STOKER_HOOK_FAILED;
    for (PyObject *yielded; status == STOKER_OK && (yielded = PyIter_Next(frames));) {
        status = take_frame(yielded, call, error);
        Py_DECREF(yielded);
    }
    Py_XDECREF(frames);
    return PyErr_Occurred() ? STOKER_HOOK_FAILED : status;
}

static stoker_status serve(PyObject *hook, stoker_hook_call *call, stoker_error *error) {
    switch (call->kind) {
    case STOKER_HOOK_MAP:
        return map_samples(hook, call);
    case STOKER_HOOK_CLIP:
        return take_clip(hook, call, error);
    default:
        return make_pixels(hook, call, error);
    }
}

stoker_status run_python_hook(void *context, stoker_hook_call *call, stoker_error *error) {
    *error = (stoker_error){.code = -1, .message = "a worker could not call Python"};
    const PyGILState_STATE state = enter_python();
    const stoker_status status = serve(context, call, error);
    if (PyErr_Occurred()) {
        PyErr_WriteUnraisable(context);
    }
    PyGILState_Release(state);
    return status;
}
