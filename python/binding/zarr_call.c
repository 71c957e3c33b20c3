/* Describes a Zarr array to the library, and serves its hooks. */
#include "zarr.h"

#include <stdio.h>

int to_bytes(PyObject *object, void *bytes) {
    char *data = NULL;
    Py_ssize_t size = 0;
    if (object != Py_None && PyBytes_AsStringAndSize(object, &data, &size) != 0) {
        return 0;
    }
    *(stoker_bytes *)bytes = (stoker_bytes){(const uint8_t *)data, (size_t)size};
    return 1;
}

/* Stores where a bytes object's contents start, which is aligned for any number. */
static int to_start(PyObject *object, void *pointer) {
    stoker_bytes bytes;
    return to_bytes(object, &bytes) && memcpy(pointer, &bytes.data, sizeof bytes.data);
}

int to_chunk_format(PyObject *described, void *result) {
    stoker_chunk_format *const format = result;
    return PyArg_ParseTuple(described, "nO&O&nnO&iO&i", &format->axes, to_start, &format->extents,
                            to_start, &format->order, &format->item_size, &format->swapped,
                            to_bytes, &format->codecs, &format->level, to_bytes, &format->fill,
                            &format->dtype);
}

int to_zarr_rows(PyObject *described, void *result) {
    stoker_zarr_rows *const rows = result;
    return PyArg_ParseTuple(described, "O&Kn", to_start, &rows->list, &rows->first, &rows->count);
}

static void keep_exception(zarr_call *call) {
    PyObject *type = NULL;
    PyObject *exception = NULL;
    PyObject *traceback = NULL;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (!call->raised) {
        call->raised = Py_NewRef(exception);
        PyException_SetTraceback(exception, traceback ? traceback : Py_None);
    }
    Py_XDECREF(type);
    Py_XDECREF(exception);
    Py_XDECREF(traceback);
}

/* A coder answers with bytes, or with a text that says what is wrong with the chunk. */
static stoker_status take_answer(PyObject *answer, stoker_buffer **result, stoker_error *error) {
    if (PyUnicode_Check(answer)) {
        const char *const text = PyUnicode_AsUTF8AndSize(answer, NULL);
        (void)snprintf(error->message, sizeof error->message, "%s", text ? text : "");
        return text ? STOKER_BAD_SAMPLE : STOKER_HOOK_FAILED;
    }
    Py_buffer view;
    if (PyObject_GetBuffer(answer, &view, PyBUF_SIMPLE) != 0) {
        return STOKER_HOOK_FAILED;
    }
    PyThreadState *const thread = PyEval_SaveThread();
    *result = stoker_buffer_lend((size_t)view.len);
    if (*result) {
        memcpy(stoker_buffer_data(*result), view.buf, (size_t)view.len);
    }
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&view);
    return *result ? STOKER_OK : STOKER_NO_MEMORY;
}

static stoker_status run_coder(void *context, bool encode, stoker_bytes bytes,
                               stoker_buffer **result, stoker_error *error) {
    zarr_call *const call = context;
    *error = (stoker_error){.message = "out of memory"};
    const PyGILState_STATE state = enter_python();
    PyObject *const answer =
        PyObject_CallMethod(call->coder, encode ? "encode" : "decode", "y#",
                            bytes.size ? (const char *)bytes.data : "", (Py_ssize_t)bytes.size);
    const stoker_status status = answer ? take_answer(answer, result, error) : STOKER_HOOK_FAILED;
    if (PyErr_Occurred()) {
        keep_exception(call);
    }
    Py_XDECREF(answer);
    PyGILState_Release(state);
    return status;
}

static bool is_interrupted(void *context) {
    const PyGILState_STATE state = enter_python();
    const bool raised = PyErr_CheckSignals() != 0;
    if (raised) {
        keep_exception(context);
    }
    PyGILState_Release(state);
    return raised;
}

static int to_flag(PyObject *object, void *flag) {
    *(bool *)flag = object == Py_True;
    return 1;
}

int to_zarr_call(PyObject *described, void *result) {
    zarr_call *const call = result;
    stoker_zarr_array *const array = &call->array;
    call->raised = NULL;
    call->error.code = 0;
    array->hook = (stoker_zarr_hook){run_coder, is_interrupted, call};
    return PyArg_ParseTuple(described, "O&O&O&O&cO&O&O&bO&KO&OO", to_chunk_format, &array->chunk,
                            to_start, &array->extents, to_start, &array->file_extents, to_start,
                            &array->root, &array->separator, to_flag, &array->sharded, to_flag,
                            &array->index_first, to_flag, &array->index_big_endian,
                            &array->index_checksums, to_flag, &array->complete, &array->mark,
                            to_bytes, &array->stamps, &call->coder, &call->explain);
}

bool zarr_call_end(zarr_call *call, stoker_status status) {
    if (status == STOKER_OK) {
        return true;
    }
    PyObject *const exception =
        call->raised ? call->raised
                     : PyObject_CallFunction(call->explain, "iiN", (int)status, call->error.code,
                                             error_message(&call->error));
    if (exception) {
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
        Py_DECREF(exception);
    }
    return false;
}
