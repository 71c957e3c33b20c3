/* Encoding images that Python holds. */
#include "binding.h"

enum { STACK_AXES = 4 };

typedef struct stacks {
    Py_buffer *views;
    Py_ssize_t viewed;
    size_t images;
} stacks;

static bool check_stack(const Py_buffer *view) {
    bool fits = view->ndim == STACK_AXES && (view->itemsize == 1 || view->itemsize == 2);
    for (int axis = 1; fits && axis < STACK_AXES; axis++) {
        fits = view->shape[axis] <= INT32_MAX;
    }
    if (!fits) {
        PyErr_SetString(PyExc_ValueError,
                        "images to encode have items of 1 or 2 bytes, and sides under 2**31");
    }
    return fits;
}

static bool view_stacks(PyObject *arrays, stacks *held) {
    while (held->viewed < PyTuple_Size(arrays)) {
        Py_buffer *const view = &held->views[held->viewed];
        if (PyObject_GetBuffer(PyTuple_GetItem(arrays, held->viewed), view, PyBUF_STRIDES) != 0) {
            return false;
        }
        held->viewed++;
        if (!check_stack(view)) {
            return false;
        }
        held->images += (size_t)view->shape[0];
    }
    return true;
}

static void list_images(const stacks *held, stoker_strided_image *images) {
    for (const Py_buffer *view = held->views; view < held->views + held->viewed; view++) {
        const stoker_shape shape = {(int32_t)view->shape[1], (int32_t)view->shape[2],
                                    (int32_t)view->shape[3],
                                    view->itemsize == 1 ? STOKER_UINT8 : STOKER_UINT16};
        for (Py_ssize_t index = 0; index < view->shape[0]; index++) {
            *images++ =
                (stoker_strided_image){(const uint8_t *)view->buf + index * view->strides[0], shape,
                                       view->strides[1], view->strides[2], view->strides[3]};
        }
    }
}

/* Releases the files, even on failure. */
static PyObject *files_to_python(stoker_buffer **files, size_t count) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t index = 0; index < count; index++) {
        PyObject *const file =
            list ? PyBytes_FromStringAndSize((const char *)stoker_buffer_data(files[index]),
                                             (Py_ssize_t)stoker_buffer_size(files[index]))
                 : NULL;
        if (!file || PyList_SetItem(list, (Py_ssize_t)index, file) != 0) {
            Py_CLEAR(list);
        }
        stoker_buffer_release(files[index]);
    }
    return list;
}

static PyObject *encode_stacks(const stacks *held, const stoker_encode_options *options) {
    stoker_strided_image *const images = PyMem_Calloc(held->images, sizeof *images);
    stoker_buffer **const files =
        (stoker_buffer **)PyMem_Calloc(held->images, sizeof(stoker_buffer *));
    PyObject *result = NULL;
    if (images && files) {
        stoker_error error;
        PyThreadState *const state = PyEval_SaveThread();
        list_images(held, images);
        const stoker_status status = stoker_encode(images, held->images, options, files, &error);
        PyEval_RestoreThread(state);
        result = status == STOKER_OK ? files_to_python(files, held->images)
                                     : raise_status(status, &error);
    } else {
        PyErr_NoMemory();
    }
    PyMem_Free(images);
    PyMem_Free((void *)files);
    return result;
}

static PyObject *encode(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *arrays = NULL;
    stoker_encode_options options = {0};
    if (!PyArg_ParseTuple(arguments, "O!iin", &PyTuple_Type, &arrays, &options.format,
                          &options.quality, &options.threads)) {
        return NULL;
    }
    stacks held = {.views = PyMem_Calloc((size_t)PyTuple_Size(arrays), sizeof(Py_buffer))};
    if (!held.views) {
        return PyErr_NoMemory();
    }
    PyObject *const files = view_stacks(arrays, &held) ? encode_stacks(&held, &options) : NULL;
    while (held.viewed > 0) {
        PyBuffer_Release(&held.views[--held.viewed]);
    }
    PyMem_Free(held.views);
    return files;
}

PyMethodDef encode_functions[] = {
    {"encode", encode, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
