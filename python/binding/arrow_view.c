/* ArrowView: lends Arrow's own memory to NumPy. It keeps only its column alive, so that holding on
 * to a batch's labels does not hold its images. */
#include "arrow.h"

/* As a column's number: the data is no struct, and so is its only column. */
enum { WHOLE_CHUNKS = -1 };

typedef struct view_object {
    PyObject base;
    PyObject *heir;
    stoker_bytes bytes;
    bool writable;
} view_object;

/* A column's arrays, which are empty for as long as the table has them. */
typedef struct inheritance {
    size_t count;
    struct ArrowArray arrays[];
} inheritance;

static void release_inheritance(PyObject *heir) {
    inheritance *const kept = PyCapsule_GetPointer(heir, NULL);
    for (size_t index = 0; index < kept->count; index++) {
        kept->arrays[index].release(&kept->arrays[index]);
    }
    free(kept);
}

static PyObject *create_heir(size_t chunks) {
    inheritance *const kept = calloc(1, sizeof *kept + chunks * sizeof *kept->arrays);
    PyObject *const heir = kept ? PyCapsule_New(kept, NULL, release_inheritance) : PyErr_NoMemory();
    if (!heir) {
        free(kept);
    }
    return heir;
}

static PyObject *heir_of(table_object *self, long column) {
    PyObject *const key = PyLong_FromLong(column);
    PyObject *heir = key ? Py_XNewRef(PyDict_GetItem(self->heirs, key)) : NULL;
    if (key && !heir) {
        heir = create_heir(self->chunk_count);
        if (heir && PyDict_SetItem(self->heirs, key, heir) != 0) {
            Py_CLEAR(heir);
        }
    }
    Py_XDECREF(key);
    return heir;
}

static void inherit(inheritance *kept, struct ArrowArray *array) {
    kept->arrays[kept->count++] = *array;
    array->release = NULL;
}

void table_bequeath(table_object *self) {
    PyObject *key = NULL;
    PyObject *heir = NULL;
    for (Py_ssize_t place = 0; self->heirs && PyDict_Next(self->heirs, &place, &key, &heir);) {
        const long column = PyLong_AsLong(key);
        inheritance *const kept = PyCapsule_GetPointer(heir, NULL);
        for (size_t index = 0; index < self->chunk_count; index++) {
            struct ArrowArray *const chunk = &self->chunks[index];
            if (column == WHOLE_CHUNKS) {
                inherit(kept, chunk);
            } else if (column < chunk->n_children) {
                inherit(kept, chunk->children[column]);
            }
        }
    }
}

PyObject *table_share(table_object *self, const stoker_leaf *leaf, stoker_bytes bytes,
                      bool writable) {
    const bool has_columns = strcmp(self->schema.format, "+s") == 0;
    PyObject *const heir = heir_of(self, has_columns ? (long)leaf->path[0] : WHOLE_CHUNKS);
    view_object *const view = heir ? PyObject_New(view_object, arrow_view_type) : NULL;
    if (!view) {
        Py_XDECREF(heir);
        return NULL;
    }
    view->heir = heir;
    view->bytes = bytes;
    view->writable = writable;
    return (PyObject *)view;
}

static int get_buffer(PyObject *object, Py_buffer *view, int flags) {
    const view_object *const self = (view_object *)object;
    return PyBuffer_FillInfo(view, object, (void *)self->bytes.data, (Py_ssize_t)self->bytes.size,
                             !self->writable, flags);
}

static void dealloc(PyObject *self) {
    Py_DECREF(((view_object *)self)->heir);
    free_object(self);
}

static PyType_Slot slots[] = {{Py_bf_getbuffer, get_buffer}, {Py_tp_dealloc, dealloc}, {0, NULL}};

PyType_Spec arrow_view_spec = {"stoker._core.ArrowView", sizeof(view_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
