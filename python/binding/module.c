/* stoker._core: the module and its plain functions. _core.pyi describes it. */
#include "binding.h"

/* Waiting stops this often to let Python handle a signal. */
enum { WAIT_SLICE_MS = 50 };

PyTypeObject *arrow_view_type;
PyTypeObject *buffer_type;
PyTypeObject *batch_type;
PyTypeObject *courier_type;
PyTypeObject *delivery_type;

PyObject *error_message(const stoker_error *error) {
    return PyUnicode_DecodeUTF8(error->message, (Py_ssize_t)strlen(error->message), "replace");
}

PyObject *raise_status(stoker_status status, const stoker_error *error) {
    PyObject *type = PyExc_ValueError;
    if (status == STOKER_NO_MEMORY) {
        type = PyExc_MemoryError;
    } else if (status == STOKER_STORAGE) {
        type = PyExc_OSError;
    } else if (status == STOKER_CANCELLED || status == STOKER_DEVICE) {
        type = PyExc_RuntimeError;
    }
    PyObject *const message = error_message(error);
    if (message) {
        PyErr_SetObject(type, message);
        Py_DECREF(message);
    }
    return NULL;
}

bool raise_forked(void) {
    PyErr_SetString(PyExc_RuntimeError,
                    "this pass began before a fork, and its threads stayed in the parent "
                    "process; iterate over the loader afresh");
    return false;
}

bool wait_interruptibly(bool (*wait)(void *awaited, int32_t timeout_ms), void *awaited) {
    bool finished = wait(awaited, 0);
    while (!finished && !PyErr_Occurred()) {
        PyThreadState *const state = PyEval_SaveThread();
        finished = wait(awaited, WAIT_SLICE_MS);
        PyEval_RestoreThread(state);
        if (!finished) {
            PyErr_CheckSignals();
        }
    }
    return finished;
}

void free_object(PyObject *self) {
    PyTypeObject *const type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

static PyObject *simd_level(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    const char *name = NULL;
    stoker_error error;
    const stoker_status status = stoker_simd_level(&name, &error);
    return status == STOKER_OK ? PyUnicode_FromString(name) : raise_status(status, &error);
}

static PyObject *on_worker(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return PyBool_FromLong(stoker_on_worker());
}

static PyObject *checksum(PyObject *module, PyObject *arguments, PyObject *keywords) {
    (void)module;
    static char *names[] = {"data", "seed", NULL};
    Py_buffer data;
    unsigned long long seed = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "y*|K", names, &data, &seed)) {
        return NULL;
    }
    PyThreadState *const state = PyEval_SaveThread();
    const uint64_t sum = stoker_checksum((stoker_bytes){data.buf, (size_t)data.len}, seed);
    PyEval_RestoreThread(state);
    PyBuffer_Release(&data);
    return PyLong_FromUnsignedLongLong(sum);
}

static PyObject *fill_order(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_buffer items;
    Py_buffer positions;
    Py_buffer groups;
    Py_buffer runs;
    stoker_order order = {0};
    unsigned long long attempt = 0;
    int shuffle = 0;
    int keep_few_runs = 0;
    if (!PyArg_ParseTuple(arguments, "w*y*KKKpKy*y*IIpK", &items, &positions, &order.samples,
                          &order.seed, &order.epoch, &shuffle, &order.length, &groups, &runs,
                          &order.streams, &order.window, &keep_few_runs, &attempt)) {
        return NULL;
    }
    order.shuffle = shuffle;
    order.keep_few_runs = keep_few_runs;
    order.groups = groups.buf;
    order.group_count = (size_t)groups.len / sizeof(stoker_group);
    order.runs = runs.buf;
    order.run_count = (size_t)runs.len / sizeof(stoker_run);
    const size_t count = (size_t)positions.len / sizeof(uint64_t);
    for (size_t index = 0; index < count && index < items.len / sizeof(stoker_item); index++) {
        const uint64_t position = ((const uint64_t *)positions.buf)[index];
        ((stoker_item *)items.buf)[index] = attempt
                                                ? stoker_order_substitute(&order, position, attempt)
                                                : stoker_order_item(&order, position);
    }
    PyBuffer_Release(&items);
    PyBuffer_Release(&positions);
    PyBuffer_Release(&groups);
    PyBuffer_Release(&runs);
    Py_RETURN_NONE;
}

static PyObject *arrange_runs(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_buffer runs;
    if (!PyArg_ParseTuple(arguments, "w*", &runs)) {
        return NULL;
    }
    PyThreadState *const thread = PyEval_SaveThread();
    stoker_runs_arrange(runs.buf, (size_t)runs.len / sizeof(stoker_run));
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&runs);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"simd_level", simd_level, METH_NOARGS, NULL},
    {"lend", lend_buffer, METH_O, NULL},
    {"on_worker", on_worker, METH_NOARGS, NULL},
    {"checksum", (PyCFunction)(void (*)(void))checksum, METH_VARARGS | METH_KEYWORDS, NULL},
    {"fill_order", fill_order, METH_VARARGS, NULL},
    {"arrange_runs", arrange_runs, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

/* The module keeps the type alive. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
    PyObject *const type = PyType_FromSpec(spec);
    const bool added = type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
    Py_XDECREF(type);
    return added ? (PyTypeObject *)type : NULL;
}

static bool fill_module(PyObject *module) {
    buffer_type = add_type(module, &buffer_spec);
    batch_type = buffer_type ? add_type(module, &batch_spec) : NULL;
    courier_type = batch_type ? add_type(module, &courier_spec) : NULL;
    delivery_type = courier_type ? add_type(module, &delivery_spec) : NULL;
    arrow_view_type = delivery_type ? add_type(module, &arrow_view_spec) : NULL;
    return arrow_view_type && add_type(module, &arrow_table_spec) &&
           add_type(module, &engine_spec) && add_type(module, &lazy_bytes_spec) &&
           PyModule_AddFunctions(module, arrow_functions) == 0 &&
           PyModule_AddFunctions(module, cuda_functions) == 0 &&
           PyModule_AddFunctions(module, tar_functions) == 0 &&
           PyModule_AddFunctions(module, snappy_functions) == 0 &&
           PyModule_AddFunctions(module, zarr_functions) == 0 &&
           PyModule_AddFunctions(module, gil_functions) == 0 &&
           PyModule_AddFunctions(module, vouching_functions) == 0 &&
           PyModule_AddFunctions(module, encode_functions) == 0 &&
           PyModule_AddFunctions(module, mixing_functions) == 0 &&
           PyModule_AddFunctions(module, pages_functions) == 0 &&
           PyModule_AddIntConstant(module, "ORDER_VERSION", STOKER_ORDER_VERSION) == 0 &&
           PyModule_AddIntConstant(module, "MAX_PIXELS", STOKER_DEFAULT_MAX_PIXELS) == 0 &&
           PyModule_AddIntConstant(module, "MAX_SCANS", STOKER_DEFAULT_MAX_SCANS) == 0 &&
           PyModule_AddIntConstant(module, "MAX_BYTES", STOKER_DEFAULT_MAX_BYTES) == 0;
}

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "stoker._core", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill_module(module)) {
        Py_CLEAR(module);
    }
    return module;
}
