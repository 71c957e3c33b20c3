/* Zarr's chunks and shards, without the GIL. The package makes each buffer of the right size. */
#include "zarr.h"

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

static PyObject *has_zstd(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return PyBool_FromLong(stoker_has_zstd());
}

static PyObject *optional_buffer(stoker_buffer *buffer) {
    return buffer ? buffer_to_python(buffer) : Py_NewRef(Py_None);
}

static PyObject *zarr_read(PyObject *module, PyObject *arguments) {
    (void)module;
    zarr_call call;
    stoker_zarr_rows rows;
    size_t threads = 0;
    Py_buffer to;
    stoker_bytes numbers = {NULL, 0};
    stoker_bytes chunks = {NULL, 0};
    if (!PyArg_ParseTuple(arguments, "O&O&nw*|O&O&", to_zarr_call, &call, to_zarr_rows, &rows,
                          &threads, &to, to_bytes, &numbers, to_bytes, &chunks)) {
        return NULL;
    }
    const stoker_zarr_fetched fetched = {(const uint64_t *)numbers.data,
                                         (const stoker_bytes *)chunks.data,
                                         chunks.size / sizeof(stoker_bytes)};
    stoker_buffer *items = NULL;
    PyThreadState *const thread = PyEval_SaveThread();
    const stoker_status status = stoker_zarr_read(&call.array, rows, numbers.data ? &fetched : NULL,
                                                  threads, to.buf, &items, &call.error);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&to);
    return zarr_call_end(&call, status) ? optional_buffer(items) : NULL;
}

static PyObject *zarr_parse_index(PyObject *module, PyObject *arguments) {
    (void)module;
    zarr_call call;
    stoker_zarr_index index = {0};
    Py_buffer data;
    Py_buffer ranges;
    if (!PyArg_ParseTuple(arguments, "O&KKy*w*", to_zarr_call, &call, &index.position,
                          &index.file_size, &data, &ranges)) {
        return NULL;
    }
    index.bytes = (stoker_bytes){data.buf, (size_t)data.len};
    index.ranges = ranges.buf;
    PyThreadState *const thread = PyEval_SaveThread();
    const stoker_status status = stoker_zarr_parse_index(&call.array, &index, &call.error);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&data);
    PyBuffer_Release(&ranges);
    return zarr_call_end(&call, status) ? PyLong_FromUnsignedLongLong(index.rows) : NULL;
}

static int to_shard(PyObject *described, void *result) {
    stoker_zarr_shard *const shard = result;
    stoker_bytes path = {NULL, 0};
    const int parsed = PyArg_ParseTuple(described, "KO&O&", &shard->position, to_bytes, &path,
                                        to_bytes, &shard->old);
    shard->path = (const char *)path.data;
    return parsed;
}

/* A bytearray of each of a tuple's members, converted. */
static PyObject *convert_all(PyObject *tuple, int (*convert)(PyObject *, void *), size_t size) {
    const Py_ssize_t count = PyTuple_Size(tuple);
    PyObject *all = PyByteArray_FromStringAndSize(NULL, count * (Py_ssize_t)size);
    for (Py_ssize_t index = 0; all && index < count; index++) {
        if (!convert(PyTuple_GetItem(tuple, index), PyByteArray_AsString(all) + index * size)) {
            Py_CLEAR(all);
        }
    }
    return all;
}

/* Consumes the shards' buffers even on failure. */
static PyObject *list_made(const stoker_zarr_writing *writing) {
    PyObject *list = PyList_New((Py_ssize_t)writing->shard_count);
    for (size_t index = 0; index < writing->shard_count; index++) {
        const stoker_zarr_shard *const shard = &writing->shards[index];
        if (!list) {
            stoker_buffer_release(shard->made);
            continue;
        }
        PyObject *const made = Py_BuildValue("NK", optional_buffer(shard->made), shard->size);
        if (!made || PyList_SetItem(list, (Py_ssize_t)index, made) != 0) {
            Py_CLEAR(list);
        }
    }
    return list;
}

static PyObject *write_values(zarr_call *call, stoker_zarr_writing *writing, size_t threads,
                              PyObject *values) {
    Py_buffer view;
    if (PyObject_GetBuffer(values, &view, PyBUF_SIMPLE) != 0) {
        return NULL;
    }
    writing->dense = view.buf;
    writing->items = view.buf;
    PyThreadState *const thread = PyEval_SaveThread();
    const stoker_status status = stoker_zarr_write(&call->array, writing, threads, &call->error);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&view);
    return zarr_call_end(call, status) ? list_made(writing) : NULL;
}

static PyObject *zarr_write(PyObject *module, PyObject *arguments) {
    (void)module;
    zarr_call call;
    stoker_zarr_writing writing = {0};
    size_t threads = 0;
    PyObject *given = NULL;
    PyObject *described = NULL;
    int eager = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&nOKO!p", to_zarr_call, &call, to_zarr_rows, &writing.rows,
                          &threads, &given, &writing.kept, &PyTuple_Type, &described, &eager)) {
        return NULL;
    }
    PyObject *const values = PyTuple_Check(given)
                                 ? convert_all(given, to_bytes, sizeof(stoker_bytes))
                                 : Py_NewRef(given);
    PyObject *const shards =
        values ? convert_all(described, to_shard, sizeof(stoker_zarr_shard)) : NULL;
    PyObject *made = NULL;
    if (shards) {
        writing.shards = (stoker_zarr_shard *)PyByteArray_AsString(shards);
        writing.shard_count = (size_t)PyTuple_Size(described);
        writing.eager = eager;
        made = write_values(&call, &writing, threads, values);
    }
    Py_XDECREF(shards);
    Py_XDECREF(values);
    return made;
}

PyMethodDef zarr_functions[] = {
    {"crc32c", crc32c, METH_O, NULL},
    {"has_zstd", has_zstd, METH_NOARGS, NULL},
    {"zarr_read", zarr_read, METH_VARARGS, NULL},
    {"zarr_parse_index", zarr_parse_index, METH_VARARGS, NULL},
    {"zarr_write", zarr_write, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
