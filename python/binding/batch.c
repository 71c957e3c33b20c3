/* Batch: a submitted batch. Dropping it cancels what is left of its work. */
#include "binding.h"

typedef struct batch_object {
    PyObject base;
    stoker_batch *batch;
    PyObject *engine;
    size_t count;
    size_t field_count;
} batch_object;

static bool wait_for_batch(void *batch, int32_t timeout_ms) {
    return stoker_batch_wait(batch, timeout_ms);
}

static bool wait_for(const batch_object *self) {
    return engine_check(self->engine) && wait_interruptibly(wait_for_batch, self->batch);
}

static PyObject *done(PyObject *object, PyObject *unused) {
    (void)unused;
    const batch_object *const self = (batch_object *)object;
    return engine_check(self->engine) ? PyBool_FromLong(stoker_batch_wait(self->batch, 0)) : NULL;
}

/* Steals the item, which may be NULL after a failure. Clears the list if anything failed. */
static void append(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) != 0) {
        Py_CLEAR(*list);
    }
    Py_XDECREF(item);
}

static PyObject *wait_method(PyObject *object, PyObject *unused) {
    (void)unused;
    const batch_object *const self = (batch_object *)object;
    PyObject *failures = wait_for(self) ? PyList_New(0) : NULL;
    for (size_t slot = 0; failures && slot < self->count; slot++) {
        size_t field = 0;
        stoker_error error;
        const stoker_status status = stoker_batch_status(self->batch, slot, &field, &error);
        if (status != STOKER_OK) {
            append(&failures, Py_BuildValue("nniiN", (Py_ssize_t)slot, (Py_ssize_t)field,
                                            (int)status, error.code, error_message(&error)));
        }
    }
    return failures;
}

static PyObject *take(PyObject *object, PyObject *argument) {
    const batch_object *const self = (batch_object *)object;
    const size_t field = PyLong_AsSize_t(argument);
    if (field >= self->field_count) {
        PyErr_SetString(PyExc_IndexError, "no such field");
        return NULL;
    }
    PyObject *own = wait_for(self) ? PyList_New(0) : NULL;
    for (size_t slot = 0; own && slot < self->count; slot++) {
        const stoker_value value = stoker_batch_take_value(self->batch, field, slot);
        if (value.buffer) {
            append(&own, Py_BuildValue("nN", (Py_ssize_t)slot, value_to_python(value)));
        }
    }
    if (!own) {
        return NULL;
    }
    return Py_BuildValue("NN", value_to_python(stoker_batch_take_stack(self->batch, field)), own);
}

static PyObject *mixed(PyObject *object, PyObject *unused) {
    (void)unused;
    const batch_object *const self = (batch_object *)object;
    return wait_for(self) ? PyBool_FromLong(stoker_batch_mixed(self->batch)) : NULL;
}

static PyObject *address(PyObject *object, PyObject *unused) {
    (void)unused;
    return PyLong_FromVoidPtr(((batch_object *)object)->batch);
}

static void dealloc(PyObject *object) {
    const batch_object *const self = (batch_object *)object;
    if (engine_is_ours(self->engine)) {
        stoker_batch_release(self->batch);
    }
    Py_DECREF(self->engine);
    free_object(object);
}

static PyMethodDef methods[] = {
    {"wait", wait_method, METH_NOARGS, NULL},
    {"done", done, METH_NOARGS, NULL},
    {"take", take, METH_O, NULL},
    {"mixed", mixed, METH_NOARGS, NULL},
    {"address", address, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot slots[] = {{Py_tp_methods, methods}, {Py_tp_dealloc, dealloc}, {0, NULL}};

PyType_Spec batch_spec = {"stoker._core.Batch", sizeof(batch_object), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};

PyObject *batch_to_python(stoker_batch *batch, PyObject *engine, size_t count, size_t field_count) {
    batch_object *const self = PyObject_New(batch_object, batch_type);
    if (!self) {
        stoker_batch_release(batch);
        return NULL;
    }
    self->batch = batch;
    self->engine = Py_NewRef(engine);
    self->count = count;
    self->field_count = field_count;
    return (PyObject *)self;
}
