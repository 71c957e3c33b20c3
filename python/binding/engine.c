/* Engine. The GIL is never held while waiting for a worker, which may itself be waiting for it. */
#include "binding.h"

#include <unistd.h>

typedef struct engine_object {
    PyObject base;
    stoker_engine *engine;
    PyObject *owners; /* of all that the engine borrows */
    size_t field_count;
    bool threaded;
    pid_t process;
} engine_object;

bool engine_is_ours(PyObject *engine) {
    return ((engine_object *)engine)->process == getpid();
}

bool engine_check(PyObject *engine) {
    return engine_is_ours(engine) || raise_forked();
}

static bool start(engine_object *self, PyObject *arguments) {
    PyObject *fields = NULL;
    PyObject *hook = NULL;
    Py_ssize_t threads = 0;
    Py_ssize_t spares = 0;
    unsigned long long max_bytes = 0;
    unsigned long long cache_bytes = 0;
    stoker_allocator parcel_memory = {0};
    if (!PyArg_ParseTuple(arguments, "O!OnnKK|O&", &PyTuple_Type, &fields, &hook, &threads, &spares,
                          &max_bytes, &cache_bytes, to_parcel_memory, &parcel_memory)) {
        return false;
    }
    stoker_engine_options options = {.threads = (size_t)threads,
                                     .spare_batches = (size_t)spares,
                                     .max_bytes = max_bytes,
                                     .cache_bytes = cache_bytes,
                                     .hook = {run_python_hook, hook},
                                     .map = PyObject_HasAttrString(hook, "map"),
                                     .parcel_memory = parcel_memory};
    self->owners = Py_BuildValue("[O]", arguments);
    if (!self->owners || !describe_fields(fields, self->owners, &options)) {
        return false;
    }
    self->field_count = options.field_count;
    self->threaded = threads > 0;
    stoker_error error;
    const stoker_status status = stoker_engine_create(&options, &self->engine, &error);
    return status == STOKER_OK || raise_status(status, &error);
}

static PyObject *engine_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *self = PyType_GenericAlloc(type, 0);
    if (self) {
        ((engine_object *)self)->process = getpid();
        if (!start((engine_object *)self, arguments)) {
            Py_CLEAR(self);
        }
    }
    return self;
}

static PyObject *submit(PyObject *object, PyObject *arguments) {
    const engine_object *const self = (engine_object *)object;
    Py_buffer items;
    int urgent = 0;
    PyObject *pinned = Py_None;
    stoker_mixing mixing = {0};
    const char *fields = NULL;
    Py_ssize_t fields_size = 0;
    if (!engine_check(object) ||
        !PyArg_ParseTuple(arguments, "y*p|OO&y#", &items, &urgent, &pinned, to_mixes, &mixing.mixes,
                          &fields, &fields_size)) {
        return NULL;
    }
    mixing.fields = (const size_t *)fields;
    mixing.field_count = (size_t)fields_size / sizeof(size_t);
    const size_t count = (size_t)items.len / sizeof(stoker_item);
    stoker_fetched fetched = {0};
    if (!lend_fetched(pinned, count * self->field_count, &fetched)) {
        PyBuffer_Release(&items);
        return NULL;
    }
    stoker_batch *batch = NULL;
    stoker_error error;
    /* Queueing is quick, and getting the GIL back from a busy thread is not. */
    PyThreadState *const state = self->threaded ? NULL : PyEval_SaveThread();
    const stoker_status status = stoker_engine_submit_fetched(
        self->engine, items.buf, count, urgent, fields ? &mixing : NULL, fetched, &batch, &error);
    if (state) {
        PyEval_RestoreThread(state);
    }
    PyBuffer_Release(&items);
    if (status != STOKER_OK) {
        return raise_status(status, &error);
    }
    return batch_to_python(batch, object, count, self->field_count);
}

static PyObject *mix_with_engine(PyObject *object, PyObject *arguments) {
    return engine_check(object) ? mix_stacks(((engine_object *)object)->engine, arguments) : NULL;
}

static void stop_threads(const engine_object *self) {
    if (self->threaded) {
        PyThreadState *const state = PyEval_SaveThread();
        stoker_engine_stop(self->engine);
        PyEval_RestoreThread(state);
    }
}

static PyObject *stop(PyObject *object, PyObject *unused) {
    (void)unused;
    if (engine_is_ours(object)) {
        stop_threads((engine_object *)object);
    }
    Py_RETURN_NONE;
}

static PyObject *stats(PyObject *object, PyObject *unused) {
    (void)unused;
    if (!engine_check(object)) {
        return NULL;
    }
    const stoker_stats now = stoker_engine_stats(((engine_object *)object)->engine);
    return PyBytes_FromStringAndSize((const char *)&now, sizeof now);
}

static void dealloc(PyObject *object) {
    const engine_object *const self = (engine_object *)object;
    if (self->engine && engine_is_ours(object)) {
        stop_threads(self);
        stoker_engine_destroy(self->engine);
    }
    Py_XDECREF(self->owners);
    free_object(object);
}

static PyMethodDef methods[] = {
    {"submit", submit, METH_VARARGS, NULL},
    {"mix", mix_with_engine, METH_VARARGS, NULL},
    {"stop", stop, METH_NOARGS, NULL},
    {"stats", stats, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_new, engine_new}, {Py_tp_methods, methods}, {Py_tp_dealloc, dealloc}, {0, NULL}};

PyType_Spec engine_spec = {"stoker._core.Engine", sizeof(engine_object), 0, Py_TPFLAGS_DEFAULT,
                           slots};
