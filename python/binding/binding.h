/* What the files of stoker._core share. They use stoker.h and no other part of the library. */
#ifndef STOKER_BINDING_H
#define STOKER_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "stoker.h"

#include <string.h>

/* Raises the exception that suits a failed status, and returns NULL. */
PyObject *raise_status(stoker_status status, const stoker_error *error);

/* Says that threads did not come along in a fork, and returns false. */
bool raise_forked(void);

/* Waits without the GIL. False if a signal's handler has raised. */
bool wait_interruptibly(bool (*wait)(void *awaited, int32_t timeout_ms), void *awaited);

/* A message, which may have been cut in the middle of a character. */
PyObject *error_message(const stoker_error *error);

/* The types, made when the module is. */
extern PyType_Spec buffer_spec;
extern PyType_Spec batch_spec;
extern PyType_Spec engine_spec;
extern PyType_Spec lazy_bytes_spec;
extern PyType_Spec courier_spec;
extern PyType_Spec delivery_spec;
extern PyType_Spec arrow_table_spec;
extern PyType_Spec arrow_view_spec;
extern PyTypeObject *arrow_view_type;
extern PyTypeObject *buffer_type;
extern PyTypeObject *batch_type;
extern PyTypeObject *courier_type;
extern PyTypeObject *delivery_type;

extern PyMethodDef arrow_functions[];
extern PyMethodDef tar_functions[];
extern PyMethodDef vouching_functions[];
extern PyMethodDef encode_functions[];
extern PyMethodDef mixing_functions[];
extern PyMethodDef cuda_functions[];
extern PyMethodDef pages_functions[];
extern PyMethodDef snappy_functions[];
extern PyMethodDef zarr_functions[];
extern PyMethodDef gil_functions[];

/* In place of PyGILState_Ensure. */
PyGILState_STATE enter_python(void);

/* The last step of a type's dealloc. */
void free_object(PyObject *self);

/* A Buffer. The argument is consumed even on failure. */
PyObject *buffer_to_python(stoker_buffer *buffer);

/* _core.lend. */
PyObject *lend_buffer(PyObject *module, PyObject *argument);

/* (Buffer, height, width, channels, dtype, channels_first, planar), or None without a buffer.
 * The buffer is consumed even on failure. */
PyObject *value_to_python(stoker_value value);

/* Consumes the batch even on failure, and keeps its engine alive. */
PyObject *batch_to_python(stoker_batch *batch, PyObject *engine, size_t count, size_t field_count);

/* False in a child process, where the engine's threads are gone and its locks may be held. */
bool engine_is_ours(PyObject *engine);

/* As that, but raising. */
bool engine_check(PyObject *engine);

/* Fills in fields and columns from Python's description of them. What they point to is kept alive
 * by objects added to the list `owners`. */
bool describe_fields(PyObject *described, PyObject *owners, stoker_engine_options *options);

/* A converter for "O&": views what chunk_format of _zarr/layout.py gives as a stoker_chunk_format.
 */
int to_chunk_format(PyObject *described, void *result);

/* A converter for "O&": views a bytes object as stoker_mixes. */
int to_mixes(PyObject *packed, void *mixes);

/* A converter for "O&": takes the stoker_allocator of a Courier, or None. */
int to_parcel_memory(PyObject *courier, void *allocator);

/* Lends the workers the `count` values of a Pinned of _remote/ahead.py, or nothing for None. */
bool lend_fetched(PyObject *pinned, size_t count, stoker_fetched *fetched);

/* Engine.mix, for an engine that may be NULL. */
PyObject *mix_stacks(stoker_engine *engine, PyObject *arguments);

/* Serves STOKER_HOOK_MAP, with the GIL. After a failure an exception is set. */
stoker_status map_samples(PyObject *hook, stoker_hook_call *call);

/* A stoker_hook whose context is a Hook of _hook.py. */
stoker_status run_python_hook(void *context, stoker_hook_call *call, stoker_error *error);

#endif
