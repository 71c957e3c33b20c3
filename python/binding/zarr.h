/* What the functions for Zarr share. Their tuples come from _zarr/layout.py. */
#ifndef STOKER_BINDING_ZARR_H
#define STOKER_BINDING_ZARR_H

#include "binding.h"

/* One call into the library. It borrows from its description, and must not be moved. */
typedef struct zarr_call {
    stoker_zarr_array array;
    PyObject *coder;   /* a Coder of _zarr/coder.py, or None */
    PyObject *explain; /* makes an exception of a status, a code and a message */
    PyObject *raised;  /* the first exception of a hook */
    stoker_error error;
} zarr_call;

/* Converters for "O&", to a zarr_call, to stoker_zarr_rows, and to stoker_bytes from a bytes object
 * or None. */
int to_zarr_call(PyObject *described, void *result);
int to_zarr_rows(PyObject *described, void *result);
int to_bytes(PyObject *object, void *bytes);

/* False, with an exception set, unless the call has succeeded. */
bool zarr_call_end(zarr_call *call, stoker_status status);

#endif
