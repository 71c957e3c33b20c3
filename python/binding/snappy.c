/* Unpacks Parquet's pages, without the GIL. */
#include "binding.h"

static PyObject *unpack_snappy(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_buffer packed;
    Py_buffer out;
    if (!PyArg_ParseTuple(arguments, "y*w*", &packed, &out)) {
        return NULL;
    }
    const stoker_bytes bytes = {packed.buf, (size_t)packed.len};
    PyThreadState *const state = PyEval_SaveThread();
    const bool valid = stoker_unpack_snappy(bytes, out.buf, (size_t)out.len);
    PyEval_RestoreThread(state);
    PyBuffer_Release(&packed);
    PyBuffer_Release(&out);
    return PyBool_FromLong(valid);
}

PyMethodDef snappy_functions[] = {
    {"unpack_snappy", unpack_snappy, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
