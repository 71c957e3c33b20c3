/* Mixing arrays that Python holds. */
#include "binding.h"

enum { STACK_AXES = 5 };

int to_mixes(PyObject *packed, void *mixes) {
    char *start = NULL;
    Py_ssize_t size = 0;
    if (PyBytes_AsStringAndSize(packed, &start, &size) != 0) {
        return 0;
    }
    *(stoker_mixes *)mixes =
        (stoker_mixes){(const stoker_mix *)start, (size_t)size / sizeof(stoker_mix)};
    return 1;
}

static bool shape_of(const Py_buffer *view, stoker_stack *stack) {
    bool fits = view->ndim == STACK_AXES;
    for (int axis = 1; fits && axis < STACK_AXES; axis++) {
        fits = view->shape[axis] <= INT32_MAX;
    }
    if (!fits) {
        PyErr_SetString(PyExc_ValueError, "a stack of clips has 5 axes, of under 2**31 entries");
        return false;
    }
    stack->frames = (uint32_t)view->shape[1];
    stack->shape.height = (int32_t)view->shape[stack->planar ? 3 : 2];
    stack->shape.width = (int32_t)view->shape[stack->planar ? 4 : 3];
    stack->shape.channels = (int32_t)view->shape[stack->planar ? 2 : 4];
    return true;
}

PyObject *mix_stacks(stoker_engine *engine, PyObject *arguments) {
    PyObject *array = NULL;
    stoker_stack stack = {0};
    int planar = 0;
    stoker_mixes mixes;
    Py_buffer view;
    if (!PyArg_ParseTuple(arguments, "OipO&", &array, &stack.shape.dtype, &planar, to_mixes,
                          &mixes) ||
        PyObject_GetBuffer(array, &view, PyBUF_CONTIG) != 0) {
        return NULL;
    }
    stack.pixels = view.buf;
    stack.planar = planar;
    if (!shape_of(&view, &stack)) {
        PyBuffer_Release(&view);
        return NULL;
    }
    stoker_error error;
    PyThreadState *const state = PyEval_SaveThread();
    const stoker_status status =
        stoker_engine_mix(engine, &stack, 1, (size_t)view.shape[0], mixes, &error);
    PyEval_RestoreThread(state);
    PyBuffer_Release(&view);
    return status == STOKER_OK ? Py_NewRef(Py_None) : raise_status(status, &error);
}

static PyObject *mix(PyObject *module, PyObject *arguments) {
    (void)module;
    return mix_stacks(NULL, arguments);
}

static PyObject *mix_share(PyObject *module, PyObject *arguments) {
    (void)module;
    stoker_mixes given;
    int height = 0;
    int width = 0;
    if (!PyArg_ParseTuple(arguments, "O&ii", to_mixes, &given, &height, &width)) {
        return NULL;
    }
    return PyFloat_FromDouble(given.count ? stoker_mix_share(*given.mixes, height, width) : 1);
}

PyMethodDef mixing_functions[] = {
    {"mix", mix, METH_VARARGS, NULL},
    {"mix_share", mix_share, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
