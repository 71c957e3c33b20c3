/* Zarr's chunks and shards, without the GIL. */
#include "binding.h"

static PyObject *crc32c(PyObject *module, PyObject *argument) {
    (void)module;
    Py_buffer data;
    if (PyObject_GetBuffer(argument, &data, PyBUF_SIMPLE) != 0) {
        return NULL;
    }
    const uint32_t sum = stoker_crc32c((stoker_bytes){data.buf, (size_t)data.len});
    PyBuffer_Release(&data);
    return PyLong_FromUnsignedLong(sum);
}

PyMethodDef zarr_functions[] = {
    {"crc32c", crc32c, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};
