/* Lends fetched bytes to workers, without a copy. */
#include "binding.h"

#include <stdlib.h>

/* The layout of PLACE in _pinned.py. A value that was not fetched has a negative buffer. */
typedef struct place {
    int64_t buffer;
    uint64_t offset;
    uint64_t size;
} place;

typedef struct loan {
    Py_buffer *views;
    Py_ssize_t view_count;
    stoker_bytes values[];
} loan;

static void end_loan(void *context) {
    loan *const self = context;
    const PyGILState_STATE state = enter_python();
    for (Py_ssize_t index = 0; index < self->view_count; index++) {
        PyBuffer_Release(&self->views[index]);
    }
    PyGILState_Release(state);
    free(self->views);
    free(self);
}

static bool view_buffers(loan *self, PyObject *buffers) {
    const Py_ssize_t count = PyTuple_Size(buffers);
    self->views = calloc((size_t)count + 1, sizeof *self->views);
    if (!self->views) {
        PyErr_NoMemory();
        return false;
    }
    for (; self->view_count < count; self->view_count++) {
        PyObject *const buffer = PyTuple_GetItem(buffers, self->view_count);
        if (PyObject_GetBuffer(buffer, &self->views[self->view_count], PyBUF_SIMPLE) != 0) {
            return false;
        }
    }
    return true;
}

static bool find_value(const loan *self, place where, stoker_bytes *value) {
    *value = (stoker_bytes){NULL, where.size};
    if (where.buffer < 0) {
        return true;
    }
    if (where.buffer >= self->view_count) {
        return false;
    }
    const Py_buffer *const view = &self->views[where.buffer];
    const uint64_t size = (uint64_t)view->len;
    if (where.offset > size || where.size > size - where.offset) {
        return false;
    }
    value->data = (const uint8_t *)view->buf + where.offset;
    return true;
}

static bool find_values(loan *self, const Py_buffer *places, size_t count) {
    bool found = (size_t)places->len == count * sizeof(place);
    for (size_t index = 0; found && index < count; index++) {
        found = find_value(self, ((const place *)places->buf)[index], &self->values[index]);
    }
    if (!found) {
        PyErr_SetString(PyExc_ValueError, "the fetched bytes do not hold the batch's values");
    }
    return found;
}

bool lend_fetched(PyObject *pinned, size_t count, stoker_fetched *fetched) {
    if (pinned == Py_None) {
        return true;
    }
    PyObject *buffers = NULL;
    Py_buffer places;
    if (!PyArg_ParseTuple(pinned, "O!y*", &PyTuple_Type, &buffers, &places)) {
        return false;
    }
    /* As many records may follow the values. */
    const size_t total = (size_t)places.len > count * sizeof(place) ? 2 * count : count;
    loan *const self = calloc(1, sizeof *self + total * sizeof *self->values);
    const bool lent = self && view_buffers(self, buffers) && find_values(self, &places, total);
    PyBuffer_Release(&places);
    if (lent) {
        *fetched = (stoker_fetched){self->values, end_loan, self,
                                    total > count ? self->values + count : NULL};
    } else if (self) {
        end_loan(self);
    } else {
        PyErr_NoMemory();
    }
    return lent;
}
