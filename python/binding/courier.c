/* Courier and Delivery: parcels on their way to a GPU. */
#include "binding.h"

#include <unistd.h>

typedef struct courier_object {
    PyObject base;
    stoker_courier *courier;
    pid_t process;
} courier_object;

typedef struct delivery_object {
    PyObject base;
    stoker_delivery *delivery;
    PyObject *courier;
    PyObject *arguments; /* they own all that the delivery borrows */
} delivery_object;

/* NULL in a child process, where its threads are gone. */
static stoker_courier *courier_of(PyObject *object) {
    const courier_object *const self = (courier_object *)object;
    return self->process == getpid() ? self->courier : NULL;
}

static bool courier_check(PyObject *object) {
    return courier_of(object) || raise_forked();
}

int to_parcel_memory(PyObject *courier, void *allocator) {
    if (courier == Py_None) {
        return 1;
    }
    if (!PyObject_TypeCheck(courier, courier_type)) {
        PyErr_SetString(PyExc_TypeError, "a Courier or None is needed");
        return 0;
    }
    *(stoker_allocator *)allocator = stoker_courier_memory(((courier_object *)courier)->courier);
    return 1;
}

static PyObject *courier_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    int device = 0;
    const char *nvjpeg = NULL;
    Py_ssize_t length = 0;
    if (!PyArg_ParseTuple(arguments, "iz#", &device, &nvjpeg, &length)) {
        return NULL;
    }
    courier_object *const self = (courier_object *)PyType_GenericAlloc(type, 0);
    if (!self) {
        return NULL;
    }
    self->process = getpid();
    stoker_error error;
    PyThreadState *const state = PyEval_SaveThread();
    const stoker_status status = stoker_courier_create(device, nvjpeg, &self->courier, &error);
    PyEval_RestoreThread(state);
    if (status != STOKER_OK) {
        Py_DECREF((PyObject *)self);
        return raise_status(status, &error);
    }
    return (PyObject *)self;
}

static bool describe_shipment(PyObject *arguments, stoker_shipment *shipment) {
    Py_ssize_t parcel_bytes = 0;
    Py_ssize_t address_bytes = 0;
    Py_ssize_t stack_bytes = 0;
    PyObject *owners = NULL;
    if (!PyArg_ParseTuple(arguments, "y#y#y#nO&O", &shipment->parcels, &parcel_bytes,
                          &shipment->addresses, &address_bytes, &shipment->stacks, &stack_bytes,
                          &shipment->images, to_mixes, &shipment->mixes, &owners)) {
        return false;
    }
    shipment->count = (size_t)parcel_bytes / sizeof(stoker_parcel);
    shipment->stack_count = (size_t)stack_bytes / sizeof(stoker_stack);
    if ((size_t)address_bytes != shipment->count * sizeof(uint64_t)) {
        PyErr_SetString(PyExc_ValueError, "each parcel needs an address");
    }
    return !PyErr_Occurred();
}

static PyObject *send_shipment(PyObject *object, PyObject *arguments) {
    stoker_shipment shipment = {0};
    if (!courier_check(object) || !describe_shipment(arguments, &shipment)) {
        return NULL;
    }
    delivery_object *const made = PyObject_New(delivery_object, delivery_type);
    if (!made) {
        return NULL;
    }
    made->delivery = NULL;
    made->courier = Py_NewRef(object);
    made->arguments = Py_NewRef(arguments);
    stoker_error error;
    const stoker_status status =
        stoker_courier_send(courier_of(object), &shipment, &made->delivery, &error);
    if (status != STOKER_OK) {
        Py_DECREF((PyObject *)made);
        return raise_status(status, &error);
    }
    return (PyObject *)made;
}

static PyObject *stop(PyObject *object, PyObject *unused) {
    (void)unused;
    stoker_courier *const courier = courier_of(object);
    if (courier) {
        PyThreadState *const state = PyEval_SaveThread();
        stoker_courier_stop(courier);
        PyEval_RestoreThread(state);
    }
    Py_RETURN_NONE;
}

static PyObject *stream(PyObject *object, PyObject *unused) {
    (void)unused;
    return PyLong_FromVoidPtr(stoker_courier_stream(((courier_object *)object)->courier));
}

static PyObject *stats(PyObject *object, PyObject *unused) {
    (void)unused;
    if (!courier_check(object)) {
        return NULL;
    }
    const stoker_courier_stats now = stoker_courier_count(courier_of(object));
    return Py_BuildValue("KKK", now.pinned_bytes, now.device_bytes, now.decoded);
}

static void courier_dealloc(PyObject *object) {
    Py_DECREF(stop(object, NULL));
    stoker_courier_destroy(courier_of(object));
    free_object(object);
}

static PyMethodDef courier_methods[] = {
    {"send", send_shipment, METH_VARARGS, NULL},
    {"stop", stop, METH_NOARGS, NULL},
    {"stream", stream, METH_NOARGS, NULL},
    {"stats", stats, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot courier_slots[] = {{Py_tp_new, courier_new},
                                      {Py_tp_methods, courier_methods},
                                      {Py_tp_dealloc, courier_dealloc},
                                      {0, NULL}};

PyType_Spec courier_spec = {"stoker._core.Courier", sizeof(courier_object), 0, Py_TPFLAGS_DEFAULT,
                            courier_slots};

static bool wait_for_delivery(void *delivery, int32_t timeout_ms) {
    return stoker_delivery_wait(delivery, timeout_ms);
}

static PyObject *wait_method(PyObject *object, PyObject *unused) {
    (void)unused;
    const delivery_object *const self = (delivery_object *)object;
    if (!courier_check(self->courier) || !wait_interruptibly(wait_for_delivery, self->delivery)) {
        return NULL;
    }
    stoker_error error;
    const stoker_status status = stoker_delivery_status(self->delivery, &error);
    return status == STOKER_OK ? Py_NewRef(Py_None) : raise_status(status, &error);
}

static void delivery_dealloc(PyObject *object) {
    const delivery_object *const self = (delivery_object *)object;
    if (self->delivery && courier_of(self->courier)) {
        PyThreadState *const state =
            stoker_delivery_wait(self->delivery, 0) ? NULL : PyEval_SaveThread();
        stoker_delivery_release(self->delivery);
        if (state) {
            PyEval_RestoreThread(state);
        }
    }
    Py_DECREF(self->arguments);
    Py_DECREF(self->courier);
    free_object(object);
}

static PyMethodDef delivery_methods[] = {
    {"wait", wait_method, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot delivery_slots[] = {
    {Py_tp_methods, delivery_methods}, {Py_tp_dealloc, delivery_dealloc}, {0, NULL}};

PyType_Spec delivery_spec = {"stoker._core.Delivery", sizeof(delivery_object), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             delivery_slots};

static PyObject *check_cuda(PyObject *module, PyObject *with_nvjpeg) {
    (void)module;
    stoker_error error;
    const stoker_status status = stoker_cuda_built(with_nvjpeg == Py_True, &error);
    return status == STOKER_OK ? Py_NewRef(Py_None) : raise_status(status, &error);
}

PyMethodDef cuda_functions[] = {
    {"check_cuda", check_cuda, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};
