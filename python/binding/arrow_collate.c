/* ArrowTable.collate, and making Python's strings of what it gives for text. */
#include "arrow.h"

/* From a Leaf of _arrow/leaves.py, which owns what the result points to. */
static bool read_leaf(PyObject *described, stoker_leaf *leaf) {
    Py_ssize_t path_size = 0;
    Py_ssize_t item_size = 0;
    long long size = 0;
    int share = 0;
    if (!PyArg_ParseTuple(described, "sy#iiz#z#Lp", &leaf->name, &leaf->path, &path_size,
                          &leaf->dtype, &leaf->ragged, &leaf->fill, &item_size, &leaf->padding,
                          &item_size, &size, &share)) {
        return false;
    }
    leaf->depth = (size_t)path_size / sizeof *leaf->path;
    leaf->sized = size >= 0;
    leaf->size = (uint64_t)size;
    leaf->share = share;
    return true;
}

static PyObject *shape_of(const stoker_collated *result) {
    PyObject *shape = PyTuple_New((Py_ssize_t)result->axes);
    for (size_t axis = 0; shape && axis < result->axes; axis++) {
        PyObject *const extent = PyLong_FromUnsignedLongLong(result->extents[axis]);
        if (!extent || PyTuple_SetItem(shape, (Py_ssize_t)axis, extent) != 0) {
            Py_CLEAR(shape);
        }
    }
    return shape;
}

/* Consumes the buffers even on failure. */
static PyObject *results_to_python(table_object *self, const stoker_collation *collation,
                                   const stoker_collated *results, bool writable) {
    PyObject *list = PyList_New((Py_ssize_t)collation->leaf_count);
    for (size_t leaf = 0; leaf < collation->leaf_count; leaf++) {
        const stoker_collated *const result = &results[leaf];
        if (!list) {
            stoker_buffer_release(result->buffer);
            continue;
        }
        PyObject *const memory =
            result->buffer ? buffer_to_python(result->buffer)
                           : table_share(self, &collation->leaves[leaf], result->bytes, writable);
        PyObject *const item =
            memory ? Py_BuildValue("NNN", memory, shape_of(result), PyBool_FromLong(result->joined))
                   : NULL;
        if (!item || PyList_SetItem(list, (Py_ssize_t)leaf, item) != 0) {
            Py_CLEAR(list);
        }
    }
    return list;
}

static PyObject *run(table_object *self, const stoker_collation *collation,
                     stoker_collated *results, bool writable) {
    stoker_error error;
    PyThreadState *const state = PyEval_SaveThread();
    const stoker_status status = stoker_collate(collation, results, &error);
    PyEval_RestoreThread(state);
    return status == STOKER_OK ? results_to_python(self, collation, results, writable)
                               : raise_status(status, &error);
}

PyObject *table_collate(PyObject *object, PyObject *arguments) {
    table_object *const self = (table_object *)object;
    PyObject *described = NULL;
    Py_ssize_t first = 0;
    Py_ssize_t end = 0;
    Py_ssize_t threads = 0;
    int writable = 0;
    if (!PyArg_ParseTuple(arguments, "O!nnnp", &PyTuple_Type, &described, &first, &end, &threads,
                          &writable)) {
        return NULL;
    }
    if (first < 0 || first > end || (size_t)end > self->chunk_count) {
        return PyErr_Format(PyExc_IndexError, "there are no chunks from %zd to %zd", first, end);
    }
    const size_t count = (size_t)PyTuple_Size(described);
    stoker_leaf *const leaves = PyMem_Calloc(count, sizeof *leaves);
    stoker_collated *const results = PyMem_Calloc(count, sizeof *results);
    bool ready = leaves && results;
    if (!ready) {
        PyErr_NoMemory();
    }
    for (size_t leaf = 0; ready && leaf < count; leaf++) {
        ready = read_leaf(PyTuple_GetItem(described, (Py_ssize_t)leaf), &leaves[leaf]);
    }
    const stoker_collation collation = {
        &self->schema, self->chunks + first, (size_t)(end - first), leaves, count, (size_t)threads};
    PyObject *const list = ready ? run(self, &collation, results, writable) : NULL;
    PyMem_Free(leaves);
    PyMem_Free(results);
    return list;
}

static PyObject *split(Py_buffer text, Py_buffer lengths, bool decode, PyObject *fill) {
    const Py_ssize_t count = lengths.len / (Py_ssize_t)sizeof(int64_t);
    PyObject *list = PyList_New(count);
    for (Py_ssize_t index = 0, done = 0; list && index < count; index++) {
        const Py_ssize_t length = ((const int64_t *)lengths.buf)[index];
        const char *const start = (const char *)text.buf + done;
        PyObject *item = NULL;
        if (length < 0) {
            item = Py_NewRef(fill);
        } else if (length > text.len - done) {
            PyErr_SetString(PyExc_ValueError, "the text is shorter than its lengths");
        } else {
            item = decode ? PyUnicode_DecodeUTF8(start, length, NULL)
                          : PyBytes_FromStringAndSize(start, length);
            done += length;
        }
        if (!item || PyList_SetItem(list, index, item) != 0) {
            Py_CLEAR(list);
        }
    }
    return list;
}

static PyObject *split_text(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_buffer text;
    Py_buffer lengths;
    int decode = 0;
    PyObject *fill = NULL;
    if (!PyArg_ParseTuple(arguments, "y*y*pO", &text, &lengths, &decode, &fill)) {
        return NULL;
    }
    PyObject *const list = split(text, lengths, decode, fill);
    PyBuffer_Release(&text);
    PyBuffer_Release(&lengths);
    return list;
}

PyMethodDef arrow_functions[] = {
    {"split_text", split_text, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
