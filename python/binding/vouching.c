/* The core's part in a stored index, without the GIL. */
#include "binding.h"

static PyObject *vouch(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_buffer piece;
    Py_buffer ranges;
    Py_buffer vouchers;
    if (!PyArg_ParseTuple(arguments, "y*y*w*", &piece, &ranges, &vouchers)) {
        return NULL;
    }
    const size_t range_count = (size_t)ranges.len / sizeof(stoker_range);
    const size_t voucher_count = (size_t)vouchers.len / sizeof(stoker_voucher);
    const size_t capacity = (size_t)piece.len / STOKER_RECORD_RATIO;
    stoker_vouching job = {.piece = {piece.buf, (size_t)piece.len},
                           .ranges = ranges.buf,
                           .vouchers = vouchers.buf,
                           .count = range_count < voucher_count ? range_count : voucher_count,
                           .records = PyMem_Malloc(capacity),
                           .capacity = capacity};
    PyObject *records = job.records ? NULL : PyErr_NoMemory();
    if (job.records) {
        stoker_error error;
        PyThreadState *const thread = PyEval_SaveThread();
        const stoker_status status = stoker_vouch(&job, &error);
        PyEval_RestoreThread(thread);
        records = status == STOKER_OK
                      ? PyBytes_FromStringAndSize((char *)job.records, (Py_ssize_t)job.written)
                      : raise_status(status, &error);
    }
    PyMem_Free(job.records);
    PyBuffer_Release(&piece);
    PyBuffer_Release(&ranges);
    PyBuffer_Release(&vouchers);
    return records;
}

typedef struct lead {
    uint64_t start;
    uint64_t length;
    uint64_t checksum;
} lead;

static PyObject *check_leads(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_buffer data;
    Py_buffer leads;
    if (!PyArg_ParseTuple(arguments, "y*y*", &data, &leads)) {
        return NULL;
    }
    stoker_error error = {.message = "the fetched bytes end before a member's header does"};
    const uint64_t size = (uint64_t)data.len;
    bool sound = true;
    for (size_t index = 0; sound && index < (size_t)leads.len / sizeof(lead); index++) {
        const lead each = ((const lead *)leads.buf)[index];
        const stoker_voucher voucher = {(uint32_t)each.length, (uint32_t)each.checksum, 0, 0};
        sound = each.start <= size && each.length <= size - each.start &&
                stoker_voucher_check(&voucher, (uint8_t *)data.buf + each.start + each.length,
                                     &error) == STOKER_OK;
    }
    PyBuffer_Release(&data);
    PyBuffer_Release(&leads);
    return sound ? Py_NewRef(Py_None) : PyErr_Format(PyExc_ValueError, "%s", error.message);
}

PyMethodDef vouching_functions[] = {
    {"vouch", vouch, METH_VARARGS, NULL},
    {"check_leads", check_leads, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
