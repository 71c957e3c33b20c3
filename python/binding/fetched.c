/* Fetched bytes: lending them to workers without a copy, and checking them page by page. */
#include "binding.h"

#include <stdlib.h>

/* The layout of PLACE in _remote/ahead.py. A value that was not fetched has a negative buffer. */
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
    const PyGILState_STATE state = PyGILState_Ensure();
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
    loan *const self = calloc(1, sizeof *self + count * sizeof *self->values);
    const bool lent = self && view_buffers(self, buffers) && find_values(self, &places, count);
    PyBuffer_Release(&places);
    if (lent) {
        *fetched = (stoker_fetched){self->values, end_loan, self};
    } else if (self) {
        end_loan(self);
    } else {
        PyErr_NoMemory();
    }
    return lent;
}

static void sum_pages(stoker_bytes bytes, size_t page_size, uint64_t seed, char *sums) {
    for (size_t start = 0; start < bytes.size; start += page_size) {
        const size_t left = bytes.size - start;
        const stoker_bytes page = {bytes.data + start, left < page_size ? left : page_size};
        const uint64_t sum = stoker_checksum(page, seed++) | 1;
        memcpy(sums, &sum, sizeof sum);
        sums += sizeof sum;
    }
}

static PyObject *checksum_pages(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_buffer data;
    Py_ssize_t page_size = 0;
    unsigned long long seed = 0;
    if (!PyArg_ParseTuple(arguments, "y*nK", &data, &page_size, &seed)) {
        return NULL;
    }
    const Py_ssize_t pages = (data.len + page_size - 1) / page_size;
    PyObject *const sums = PyBytes_FromStringAndSize(NULL, pages * (Py_ssize_t)sizeof(uint64_t));
    if (sums) {
        char *const start = PyBytes_AsString(sums);
        PyThreadState *const state = PyEval_SaveThread();
        sum_pages((stoker_bytes){data.buf, (size_t)data.len}, (size_t)page_size, seed, start);
        PyEval_RestoreThread(state);
    }
    PyBuffer_Release(&data);
    return sums;
}

PyMethodDef fetched_functions[] = {
    {"checksum_pages", checksum_pages, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
