/* Takes a worker's samples to the map of _map/engine.py, and its replies back. */
#include "binding.h"

/* A copy of each input that was read ahead, by its field. */
static PyObject *copy_inputs(const stoker_map_sample *sample) {
    PyObject *inputs = PyDict_New();
    for (size_t field = 0; inputs && field < sample->field_count; field++) {
        const stoker_bytes bytes = sample->inputs[field];
        if (bytes.data) {
            PyObject *const key = PyLong_FromSize_t(field);
            PyObject *const copy =
                key ? PyBytes_FromStringAndSize((const char *)bytes.data, (Py_ssize_t)bytes.size)
                    : NULL;
            if (!copy || PyDict_SetItem(inputs, key, copy) != 0) {
                Py_CLEAR(inputs);
            }
            Py_XDECREF(key);
            Py_XDECREF(copy);
        }
    }
    return inputs;
}

/* Takes a field with a Given of _map/pictures.py. */
static bool give(stoker_hook_call *call, PyObject *given) {
    Py_ssize_t field = 0;
    Py_ssize_t input = 0;
    Py_buffer bytes;
    int keep_channels = 0;
    stoker_shape shape;
    if (!PyArg_ParseTuple(given, "n(ny*(iiii)p)", &field, &input, &bytes, &shape.height,
                          &shape.width, &shape.channels, &shape.dtype, &keep_channels)) {
        return false;
    }
    const stoker_map_value value = {
        input >= 0, (size_t)input, {bytes.buf, (size_t)bytes.len}, shape, keep_channels};
    stoker_map_give(call, (size_t)field, value);
    PyBuffer_Release(&bytes);
    return true;
}

/* The reply is None, or a list of values and a list of the fields to read ahead. */
static bool take_reply(stoker_hook_call *call, PyObject *reply) {
    if (reply == Py_None) {
        stoker_map_reject(call);
        return true;
    }
    PyObject *values = NULL;
    PyObject *wanted = NULL;
    bool taken = PyArg_ParseTuple(reply, "O!O!", &PyList_Type, &values, &PyList_Type, &wanted);
    for (Py_ssize_t index = 0; taken && index < PyList_Size(values); index++) {
        taken = give(call, PyList_GetItem(values, index));
    }
    for (Py_ssize_t index = 0; taken && index < PyList_Size(wanted); index++) {
        stoker_map_read_ahead(call, PyLong_AsSize_t(PyList_GetItem(wanted, index)));
        taken = !PyErr_Occurred();
    }
    return taken;
}

stoker_status map_samples(PyObject *hook, stoker_hook_call *call) {
    bool working = true;
    for (stoker_map_sample sample; working && stoker_map_next(call, &sample);) {
        PyObject *const reply = PyObject_CallMethod(
            hook, "map", "KnKN", (unsigned long long)(uintptr_t)sample.batch,
            (Py_ssize_t)sample.slot, (unsigned long long)sample.item.key, copy_inputs(&sample));
        working = reply && take_reply(call, reply);
        Py_XDECREF(reply);
    }
    return working ? STOKER_OK : STOKER_HOOK_FAILED;
}

/* LazyBytes. Before Python 3.12, only a type that is written in C can lend a buffer. */
static int get_buffer(PyObject *self, Py_buffer *view, int flags) {
    view->obj = NULL;
    PyObject *const bytes = PyObject_CallMethod(self, "__bytes__", NULL);
    const int result = bytes ? PyObject_GetBuffer(bytes, view, flags) : -1;
    Py_XDECREF(bytes);
    return result;
}

static PyType_Slot slots[] = {{Py_bf_getbuffer, get_buffer}, {0, NULL}};

PyType_Spec lazy_bytes_spec = {"stoker._core.LazyBytes", sizeof(PyObject), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
