/* What the files of stoker._core share. They use stoker.h and no other part of the library. */
#ifndef STOKER_BINDING_H
#define STOKER_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "stoker.h"

/* Raises the exception that suits a failed status, and returns NULL. */
PyObject *raise_status(stoker_status status, const stoker_error *error);

#endif
