/* Buffer: lends a stoker_buffer to NumPy, and releases it when the last view has died. */
#include "binding.h"

typedef struct buffer_object {
    PyObject base;
    stoker_buffer *buffer;
} buffer_object;

static int get_buffer(PyObject *self, Py_buffer *view, int flags) {
    const stoker_buffer *const buffer = ((buffer_object *)self)->buffer;
    return PyBuffer_FillInfo(view, self, stoker_buffer_data(buffer),
                             (Py_ssize_t)stoker_buffer_size(buffer), 0, flags);
}

static void dealloc(PyObject *self) {
    stoker_buffer_release(((buffer_object *)self)->buffer);
    free_object(self);
}

static PyType_Slot slots[] = {{Py_bf_getbuffer, get_buffer}, {Py_tp_dealloc, dealloc}, {0, NULL}};

PyType_Spec buffer_spec = {"stoker._core.Buffer", sizeof(buffer_object), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};

PyObject *buffer_to_python(stoker_buffer *buffer) {
    buffer_object *const self = PyObject_New(buffer_object, buffer_type);
    if (!self) {
        stoker_buffer_release(buffer);
        return NULL;
    }
    self->buffer = buffer;
    return (PyObject *)self;
}

PyObject *value_to_python(stoker_value value) {
    if (!value.buffer) {
        Py_RETURN_NONE;
    }
    return Py_BuildValue("NiiiiNN", buffer_to_python(value.buffer), value.shape.height,
                         value.shape.width, value.shape.channels, (int)value.shape.dtype,
                         PyBool_FromLong(value.channels_first), PyBool_FromLong(value.planar));
}

PyObject *lend_buffer(PyObject *module, PyObject *argument) {
    (void)module;
    const Py_ssize_t size = PyNumber_AsSsize_t(argument, PyExc_MemoryError);
    if (PyErr_Occurred()) {
        return NULL;
    }
    stoker_buffer *const buffer = stoker_buffer_lend((size_t)size);
    return buffer ? buffer_to_python(buffer)
                  : PyErr_Format(PyExc_MemoryError, "cannot allocate %zd bytes", size);
}
