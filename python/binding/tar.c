/* Listing tar archives and grouping their names, without the GIL. */
#include "binding.h"

#include <errno.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

/* How long reading goes on before the caller hears of it and can stop it. */
enum { SLICE_MS = 100 };

static PyObject *bytes_of(const void *items, uint64_t count, size_t item_size) {
    return PyBytes_FromStringAndSize(items, (Py_ssize_t)(count * item_size));
}

/* The items and then the strings' text and ends, as three bytes objects. Consumes `items`. */
static PyObject *with_strings(PyObject *items, stoker_strings strings) {
    const uint64_t length = strings.count ? strings.ends[strings.count - 1] : 0;
    PyObject *const text = items ? bytes_of(strings.text, length, 1) : NULL;
    PyObject *const ends = text ? bytes_of(strings.ends, strings.count, sizeof(uint64_t)) : NULL;
    PyObject *const all = ends ? PyTuple_Pack(3, items, text, ends) : NULL;
    Py_XDECREF(items);
    Py_XDECREF(text);
    Py_XDECREF(ends);
    return all;
}

static PyObject *listing_of(const stoker_tar *tar) {
    const stoker_tar_listing listing = stoker_tar_list(tar);
    return with_strings(bytes_of(listing.members, listing.names.count, sizeof(stoker_member)),
                        listing.names);
}

static PyObject *read_listing(stoker_tar *tar, int descriptor, PyObject *report) {
    while (stoker_tar_wanted(tar).size > 0) {
        stoker_error error;
        PyThreadState *const thread = PyEval_SaveThread();
        const stoker_status status = stoker_tar_read(tar, descriptor, SLICE_MS, &error);
        PyEval_RestoreThread(thread);
        if (status == STOKER_STORAGE && error.code != 0) {
            errno = error.code;
            return PyErr_SetFromErrno(PyExc_OSError);
        }
        if (status != STOKER_OK) {
            return raise_status(status, &error);
        }
        const unsigned long long position = stoker_tar_wanted(tar).offset;
        PyObject *const reply = PyObject_CallFunction(report, "K", position);
        if (!reply) {
            return NULL;
        }
        Py_DECREF(reply);
    }
    return listing_of(tar);
}

/* NULL once it has raised. */
static stoker_tar *create_parser(uint64_t archive_size) {
    stoker_tar *tar = NULL;
    stoker_error error;
    const stoker_status status = stoker_tar_create(archive_size, &tar, &error);
    if (status != STOKER_OK) {
        raise_status(status, &error);
        return NULL;
    }
    return tar;
}

static PyObject *tar_list(PyObject *module, PyObject *arguments) {
    (void)module;
    int descriptor;
    unsigned long long size;
    PyObject *report;
    if (!PyArg_ParseTuple(arguments, "iKO", &descriptor, &size, &report)) {
        return NULL;
    }
    stoker_tar *const tar = create_parser(size);
    if (!tar) {
        return NULL;
    }
    PyObject *const listing = read_listing(tar, descriptor, report);
    stoker_tar_destroy(tar);
    return listing;
}

static bool feed_once(stoker_tar *tar, PyObject *fetch) {
    const stoker_range wanted = stoker_tar_wanted(tar);
    PyObject *const reply = PyObject_CallFunction(fetch, "KK", (unsigned long long)wanted.offset,
                                                  (unsigned long long)wanted.size);
    Py_buffer view;
    const bool fetched = reply && PyObject_GetBuffer(reply, &view, PyBUF_SIMPLE) == 0;
    Py_XDECREF(reply);
    if (!fetched) {
        return false;
    }
    stoker_error error;
    const stoker_bytes bytes = {view.buf, (size_t)view.len};
    PyThreadState *const thread = PyEval_SaveThread();
    const stoker_status status = stoker_tar_feed(tar, wanted.offset, bytes, &error);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&view);
    if (status != STOKER_OK) {
        raise_status(status, &error);
    }
    return status == STOKER_OK;
}

static PyObject *tar_list_fetched(PyObject *module, PyObject *arguments) {
    (void)module;
    unsigned long long size;
    PyObject *fetch;
    if (!PyArg_ParseTuple(arguments, "KO", &size, &fetch)) {
        return NULL;
    }
    stoker_tar *const tar = create_parser(size);
    if (!tar) {
        return NULL;
    }
    bool fed = true;
    while (fed && stoker_tar_wanted(tar).size > 0) {
        fed = feed_once(tar, fetch);
    }
    PyObject *const listing = fed ? listing_of(tar) : NULL;
    stoker_tar_destroy(tar);
    return listing;
}

/* Also says up to where the bytes must reach before the parser could go on. */
static stoker_status parse_part(stoker_tar *tar, stoker_bytes bytes, uint64_t offset,
                                uint64_t *wanted_end, stoker_error *error) {
    stoker_status status = stoker_tar_begin_at(tar, offset, error);
    if (status == STOKER_OK && stoker_tar_wanted(tar).size <= bytes.size) {
        status = stoker_tar_feed(tar, offset, bytes, error);
    }
    *wanted_end = stoker_tar_wanted(tar).offset + stoker_tar_wanted(tar).size;
    return status == STOKER_OK ? stoker_tar_end_here(tar, error) : status;
}

static PyObject *tar_list_part(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_buffer data;
    unsigned long long offset;
    unsigned long long size;
    if (!PyArg_ParseTuple(arguments, "y*KK", &data, &offset, &size)) {
        return NULL;
    }
    stoker_tar *tar;
    stoker_error error;
    uint64_t wanted_end = 0;
    PyThreadState *const thread = PyEval_SaveThread();
    stoker_status status = stoker_tar_create(size, &tar, &error);
    if (status == STOKER_OK) {
        const stoker_bytes bytes = {data.buf, (size_t)data.len};
        status = parse_part(tar, bytes, offset, &wanted_end, &error);
    }
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&data);
    PyObject *const listing = status == STOKER_OK ? listing_of(tar) : raise_status(status, &error);
    stoker_tar_destroy(tar);
    return listing ? Py_BuildValue("NK", listing, (unsigned long long)wanted_end) : NULL;
}

static PyObject *fill_groups(stoker_strings names, stoker_tar_part part, stoker_tar_groups groups) {
    stoker_error error;
    PyThreadState *const thread = PyEval_SaveThread();
    const stoker_status status = stoker_tar_group(names, part, &groups, &error);
    PyEval_RestoreThread(thread);
    if (status != STOKER_OK) {
        return raise_status(status, &error);
    }
    return with_strings(bytes_of(groups.numbers, names.count, sizeof *groups.numbers),
                        (stoker_strings){groups.text, groups.ends, groups.count});
}

/* The two buffers are those of one Strings, so the ends are in order and inside the text. */
static PyObject *tar_group(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_buffer text;
    Py_buffer ends;
    int part;
    if (!PyArg_ParseTuple(arguments, "y*y*i", &text, &ends, &part)) {
        return NULL;
    }
    const stoker_strings names = {text.buf, ends.buf, (size_t)ends.len / sizeof(uint64_t)};
    const stoker_tar_groups groups = {
        .numbers = PyMem_Malloc(names.count * sizeof(uint32_t)),
        .text = PyMem_Malloc((size_t)text.len),
        .ends = PyMem_Malloc((size_t)ends.len),
    };
    PyObject *const result = groups.numbers && groups.text && groups.ends
                                 ? fill_groups(names, (stoker_tar_part)part, groups)
                                 : PyErr_NoMemory();
    PyMem_Free(groups.numbers);
    PyMem_Free(groups.text);
    PyMem_Free(groups.ends);
    PyBuffer_Release(&text);
    PyBuffer_Release(&ends);
    return result;
}

/* The two buffers are those of one Strings, so the ends are in order and inside the text. */
static PyObject *tar_roles(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_buffer text;
    Py_buffer ends;
    if (!PyArg_ParseTuple(arguments, "y*y*", &text, &ends)) {
        return NULL;
    }
    const stoker_strings names = {text.buf, ends.buf, (size_t)ends.len / sizeof(uint64_t)};
    PyObject *const roles = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)names.count);
    if (roles) {
        uint8_t *const numbers = (uint8_t *)PyBytes_AsString(roles);
        PyThreadState *const thread = PyEval_SaveThread();
        stoker_tar_name_roles(names, numbers);
        PyEval_RestoreThread(thread);
    }
    PyBuffer_Release(&text);
    PyBuffer_Release(&ends);
    return roles;
}

/* Indexing frees some 60 bytes a sample in pieces that glibc would keep for the process's life. */
static PyObject *release_free_memory(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    Py_RETURN_NONE;
}

PyMethodDef tar_functions[] = {
    {"tar_list", tar_list, METH_VARARGS, NULL},
    {"tar_list_fetched", tar_list_fetched, METH_VARARGS, NULL},
    {"tar_list_part", tar_list_part, METH_VARARGS, NULL},
    {"tar_group", tar_group, METH_VARARGS, NULL},
    {"tar_roles", tar_roles, METH_VARARGS, NULL},
    {"release_free_memory", release_free_memory, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};
