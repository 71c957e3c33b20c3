/* What the files that bind Arrow share. */
#ifndef STOKER_BINDING_ARROW_H
#define STOKER_BINDING_ARROW_H

#include "binding.h"

#include <stdlib.h>

typedef struct table_object {
    PyObject base;
    struct ArrowArrayStream stream; /* released if the data came as one array */
    struct ArrowSchema schema;
    struct ArrowArray *chunks;
    size_t chunk_count;
    PyObject *heirs; /* by column: the capsule that is to keep it alive for its views */
} table_object;

/* ArrowTable.collate. */
PyObject *table_collate(PyObject *object, PyObject *arguments);

/* An ArrowView of bytes in a leaf's column, which outlives the table. */
PyObject *table_share(table_object *self, const stoker_leaf *leaf, stoker_bytes bytes,
                      bool writable);

/* Moves the columns that have views out of the chunks, which must then be released at once. */
void table_bequeath(table_object *self);

#endif
