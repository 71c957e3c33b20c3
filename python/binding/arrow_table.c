/* ArrowTable: owns the schema and the chunks that another library has exported. */
#include "arrow.h"

#include <errno.h>
#include <time.h>

static bool take_array(table_object *self, PyObject *schema_capsule, PyObject *array_capsule) {
    struct ArrowSchema *const schema = PyCapsule_GetPointer(schema_capsule, "arrow_schema");
    struct ArrowArray *const array =
        schema ? PyCapsule_GetPointer(array_capsule, "arrow_array") : NULL;
    if (!array) {
        return false;
    }
    if (!schema->release || !array->release) {
        PyErr_SetString(PyExc_ValueError, "this Arrow array has been consumed already");
        return false;
    }
    self->chunks = malloc(sizeof *self->chunks);
    if (!self->chunks) {
        PyErr_NoMemory();
        return false;
    }
    self->schema = *schema;
    self->chunks[self->chunk_count++] = *array;
    schema->release = NULL;
    array->release = NULL;
    return true;
}

typedef struct reading {
    table_object *table;
    int code; /* an errno, or 0 */
    bool ended;
} reading;

static void read_chunk(reading *self) {
    table_object *const table = self->table;
    const size_t count = table->chunk_count;
    /* The room doubles whenever the count is a power of two. */
    if ((count & (count - 1)) == 0) {
        struct ArrowArray *const grown = realloc(table->chunks, (2 * count + 1) * sizeof *grown);
        if (!grown) {
            *self = (reading){table, ENOMEM, true};
            return;
        }
        table->chunks = grown;
    }
    self->code = table->stream.get_next(&table->stream, &table->chunks[count]);
    self->ended = self->code != 0 || !table->chunks[count].release;
    table->chunk_count += !self->ended;
}

static int64_t milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool read_chunks(void *awaited, int32_t timeout_ms) {
    reading *const self = awaited;
    for (const int64_t until = milliseconds() + timeout_ms;
         !self->ended && milliseconds() < until;) {
        read_chunk(self);
    }
    return self->ended;
}

static bool take_stream(table_object *self, PyObject *capsule) {
    struct ArrowArrayStream *const given = PyCapsule_GetPointer(capsule, "arrow_array_stream");
    if (!given) {
        return false;
    }
    if (!given->release) {
        PyErr_SetString(PyExc_ValueError, "this Arrow stream has been consumed already");
        return false;
    }
    self->stream = *given;
    given->release = NULL;
    struct ArrowSchema schema;
    reading progress = {.table = self, .code = self->stream.get_schema(&self->stream, &schema)};
    if (progress.code == 0) {
        self->schema = schema;
        if (!wait_interruptibly(read_chunks, &progress)) {
            return false;
        }
    }
    if (progress.code != 0) {
        const char *const cause = self->stream.get_last_error(&self->stream);
        PyErr_Format(progress.code == ENOMEM ? PyExc_MemoryError : PyExc_OSError,
                     "the Arrow stream failed: %s", cause ? cause : strerror(progress.code));
    }
    return progress.code == 0;
}

static void dealloc(PyObject *object) {
    table_object *const self = (table_object *)object;
    /* A producer's callbacks may run Python, which must not meet a pending exception. */
    PyObject *pending[3];
    PyErr_Fetch(&pending[0], &pending[1], &pending[2]);
    table_bequeath(self);
    for (size_t chunk = 0; chunk < self->chunk_count; chunk++) {
        if (self->chunks[chunk].release) {
            self->chunks[chunk].release(&self->chunks[chunk]);
        }
    }
    if (self->schema.release) {
        self->schema.release(&self->schema);
    }
    if (self->stream.release) {
        self->stream.release(&self->stream);
    }
    free(self->chunks);
    Py_XDECREF(self->heirs);
    PyErr_Restore(pending[0], pending[1], pending[2]);
    free_object(object);
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *first = NULL;
    PyObject *array = NULL;
    if (!PyArg_ParseTuple(arguments, "O|O", &first, &array)) {
        return NULL;
    }
    table_object *self = (table_object *)PyType_GenericAlloc(type, 0);
    if (self) {
        self->heirs = PyDict_New();
        if (!self->heirs || !(array ? take_array(self, first, array) : take_stream(self, first))) {
            Py_CLEAR(self);
        }
    }
    return (PyObject *)self;
}

/* Metadata is made of 32-bit counts, and of strings that each follow their length. */
static Py_ssize_t read_count(const char **cursor) {
    int32_t count;
    memcpy(&count, *cursor, sizeof count);
    *cursor += sizeof count;
    return count > 0 ? count : 0;
}

static PyObject *find_metadata(const char *cursor, const char *key) {
    for (Py_ssize_t pairs = cursor ? read_count(&cursor) : 0; pairs > 0; pairs--) {
        const Py_ssize_t key_size = read_count(&cursor);
        const bool found = (size_t)key_size == strlen(key) && memcmp(cursor, key, strlen(key)) == 0;
        cursor += key_size;
        const Py_ssize_t size = read_count(&cursor);
        if (found) {
            return PyBytes_FromStringAndSize(cursor, size);
        }
        cursor += size;
    }
    return PyBytes_FromStringAndSize(NULL, 0);
}

static PyObject *describe(const struct ArrowSchema *schema, int depth);

static PyObject *describe_children(const struct ArrowSchema *schema, int depth) {
    struct ArrowSchema *const *const children =
        schema->dictionary ? &schema->dictionary : schema->children;
    const Py_ssize_t count = schema->dictionary ? 1 : schema->n_children;
    PyObject *described = PyTuple_New(count);
    for (Py_ssize_t index = 0; described && index < count; index++) {
        PyObject *const child = describe(children[index], depth + 1);
        if (!child || PyTuple_SetItem(described, index, child) != 0) {
            Py_CLEAR(described);
        }
    }
    return described;
}

static PyObject *describe(const struct ArrowSchema *schema, int depth) {
    if (depth == STOKER_ARROW_MAX_DEPTH) {
        return PyErr_Format(PyExc_ValueError, "a column is nested more than %d types deep",
                            STOKER_ARROW_MAX_DEPTH);
    }
    PyObject *const children = describe_children(schema, depth);
    if (!children) {
        return NULL;
    }
    return Py_BuildValue("yyNNN", schema->dictionary ? "" : schema->format,
                         schema->name ? schema->name : "",
                         find_metadata(schema->metadata, "ARROW:extension:name"),
                         find_metadata(schema->metadata, "ARROW:extension:metadata"), children);
}

static PyObject *get_schema(PyObject *self, PyObject *unused) {
    (void)unused;
    return describe(&((table_object *)self)->schema, 0);
}

static Py_ssize_t count_chunks(PyObject *self) {
    return (Py_ssize_t)((table_object *)self)->chunk_count;
}

static PyMethodDef methods[] = {
    {"schema", get_schema, METH_NOARGS, NULL},
    {"collate", table_collate, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_new, create},
    {Py_tp_dealloc, dealloc},
    {Py_tp_methods, methods},
    {Py_sq_length, count_chunks},
    {0, NULL},
};

PyType_Spec arrow_table_spec = {"stoker._core.ArrowTable", sizeof(table_object), 0,
                                Py_TPFLAGS_DEFAULT, slots};
