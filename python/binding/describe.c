/* Turns the tuples of _fields.py into stoker.h's structs.
 *
 * The structs point into arrays that the tuples hold, and the engine holds the tuples. */
#include "zarr.h"

/* Zeroed memory that lives as long as the list. */
static void *allocate(PyObject *owners, size_t count, size_t item_size) {
    PyObject *const block =
        PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)(count * item_size + 1));
    const bool kept = block && PyList_Append(owners, block) == 0;
    Py_XDECREF(block);
    return kept ? memset(PyByteArray_AsString(block), 0, count * item_size) : NULL;
}

/* A converter for "O&": stores where a contiguous array's memory starts. */
static int to_pointer(PyObject *array, void *pointer) {
    Py_buffer view = {0};
    if (array != Py_None && PyObject_GetBuffer(array, &view, PyBUF_SIMPLE) != 0) {
        return 0;
    }
    memcpy(pointer, &view.buf, sizeof view.buf);
    PyBuffer_Release(&view);
    return 1;
}

static int to_strings(PyObject *described, void *result) {
    stoker_strings *const strings = result;
    return PyArg_ParseTuple(described, "O&O&K", to_pointer, &strings->text, to_pointer,
                            &strings->ends, &strings->count);
}

static bool describe_members(PyObject *described, stoker_members *members) {
    int mapped = 0;
    const bool parsed = PyArg_ParseTuple(
        described, "O&O&O&O&O&O&np|O&O&", to_strings, &members->paths, to_pointer, &members->stamps,
        to_pointer, &members->block_ends, to_pointer, &members->sample_ends, to_pointer,
        &members->members, to_pointer, &members->tags, &members->tag_count, &mapped, to_pointer,
        &members->vouchers, to_strings, &members->record_paths);
    members->mapped = mapped;
    return parsed;
}

static bool describe_array(PyObject *described, stoker_array *array) {
    PyObject *object = NULL;
    Py_buffer view;
    if (!PyArg_ParseTuple(described, "Oi", &object, &array->dtype) ||
        PyObject_GetBuffer(object, &view, PyBUF_STRIDES) != 0) {
        return false;
    }
    array->data = view.buf;
    array->item_size = (size_t)view.itemsize;
    array->axes = view.ndim;
    for (int axis = 0; axis < view.ndim && axis < STOKER_MAX_AXES; axis++) {
        array->extents[axis] = view.shape[axis];
        array->strides[axis] = view.strides[axis];
    }
    PyBuffer_Release(&view);
    return true;
}

/* Takes a tuple of contiguous buffers, and their shapes or None. */
static bool describe_values(PyObject *described, PyObject *owners, stoker_values *values) {
    PyObject *buffers = NULL;
    if (!PyArg_ParseTuple(described, "O!O&", &PyTuple_Type, &buffers, to_pointer,
                          &values->shapes)) {
        return false;
    }
    const Py_ssize_t count = PyTuple_Size(buffers);
    stoker_bytes *const ranges = allocate(owners, (size_t)count, sizeof *ranges);
    for (Py_ssize_t index = 0; ranges && index < count; index++) {
        Py_buffer view;
        if (PyObject_GetBuffer(PyTuple_GetItem(buffers, index), &view, PyBUF_SIMPLE) != 0) {
            return false;
        }
        ranges[index] = (stoker_bytes){view.buf, (size_t)view.len};
        PyBuffer_Release(&view);
    }
    values->values = ranges;
    return ranges != NULL;
}

static bool describe_zarr(PyObject *described, PyObject *owners, stoker_column *column) {
    zarr_call *const call = allocate(owners, 1, sizeof *call);
    if (!call || !to_zarr_call(described, call)) {
        return false;
    }
    call->array.hook = (stoker_zarr_hook){0};
    column->zarr = &call->array;
    return true;
}

static bool describe_column(PyObject *described, PyObject *owners, stoker_column *column) {
    PyObject *details = NULL;
    PyObject *chunks = Py_None;
    if (!PyArg_ParseTuple(described, "iKOO&K|O&O", &column->kind, &column->samples, &details,
                          to_pointer, &column->entry_points, &column->entry_points_limit,
                          to_pointer, &column->annotated_sides, &chunks)) {
        return false;
    }
    if (chunks != Py_None) {
        stoker_chunk_format *const format = allocate(owners, 1, sizeof *format);
        column->chunks = format;
        if (!format || !to_chunk_format(chunks, format)) {
            return false;
        }
    }
    switch (column->kind) {
    case STOKER_COLUMN_MEMBERS:
        return describe_members(details, &column->members);
    case STOKER_COLUMN_FILES:
        return PyArg_ParseTuple(details, "yO&", &column->files.root, to_strings,
                                &column->files.paths);
    case STOKER_COLUMN_ARRAY:
        return describe_array(details, &column->array);
    case STOKER_COLUMN_ROWS:
        return PyArg_ParseTuple(details, "O&O&iii", to_pointer, &column->rows.data, to_pointer,
                                &column->rows.ends, &column->rows.shape.width,
                                &column->rows.shape.channels, &column->rows.shape.dtype);
    case STOKER_COLUMN_FETCHED:
        return PyArg_ParseTuple(details, "|iiiii", &column->fetched.form,
                                &column->fetched.shape.height, &column->fetched.shape.width,
                                &column->fetched.shape.channels, &column->fetched.shape.dtype);
    case STOKER_COLUMN_ZARR:
        return describe_zarr(details, owners, column);
    case STOKER_COLUMN_MAPPED:
        return true;
    default:
        return describe_values(details, owners, &column->values);
    }
}

static bool describe_operations(PyObject *described, PyObject *owners, stoker_recipe *recipe) {
    const Py_ssize_t count = PyTuple_Size(described);
    stoker_operation *const operations = allocate(owners, (size_t)count, sizeof *operations);
    for (Py_ssize_t index = 0; operations && index < count; index++) {
        stoker_operation *const operation = &operations[index];
        if (!PyArg_ParseTuple(PyTuple_GetItem(described, index), "sO&nKnd", &operation->name,
                              to_pointer, &operation->arguments, &operation->argument_count,
                              &operation->place, &operation->nested, &operation->mask_fill)) {
            return false;
        }
    }
    recipe->operations = operations;
    recipe->operation_count = (size_t)count;
    return operations != NULL;
}

static bool describe_recipe(PyObject *described, PyObject *owners, stoker_recipe *recipe) {
    PyObject *operations = NULL;
    int exif = 0;
    int dtype = 0;
    int channels_last = 0;
    int draft = 0;
    int as_pillow = 0;
    if (!PyArg_ParseTuple(described, "ipKIO!ippi|ip", &recipe->decode.mode, &exif,
                          &recipe->decode.max_pixels, &recipe->decode.max_scans, &PyTuple_Type,
                          &operations, &dtype, &channels_last, &draft, &recipe->packing,
                          &recipe->decode.content, &as_pillow)) {
        return false;
    }
    recipe->decode.ignore_exif = !exif;
    recipe->decode.as_pillow = as_pillow;
    recipe->convert = dtype >= 0;
    recipe->dtype = recipe->convert ? (stoker_dtype)dtype : STOKER_UINT8;
    recipe->channels_last = channels_last;
    recipe->draft = draft;
    return describe_operations(operations, owners, recipe);
}

static bool describe_follower(PyObject *described, stoker_field *field) {
    stoker_target *const target = &field->target;
    int parsed = 0;
    int relative = 0;
    const bool read =
        PyArg_ParseTuple(described, "npipO&n", &field->leader, &parsed, &target->format, &relative,
                         to_pointer, &target->mirrored, &target->mirrored_count);
    target->parsed = parsed;
    target->relative = relative;
    return read;
}

/* `stored` gets a borrowed description of the field's column, or a list with each source's. */
static bool describe_field(PyObject *described, PyObject *owners, stoker_field *field,
                           PyObject **stored) {
    PyObject *recipe = NULL;
    PyObject *follower = NULL;
    int stack = 0;
    int input = 0;
    if (!PyArg_ParseTuple(described, "ipOOO|pI", &field->kind, &stack, stored, &recipe, &follower,
                          &input, &field->frames)) {
        return false;
    }
    field->stack = stack;
    field->input = input;
    return (follower == Py_None || describe_follower(follower, field)) &&
           (recipe == Py_None || describe_recipe(recipe, owners, &field->recipe));
}

static bool describe_sources(PyObject *const *stored, PyObject *owners,
                             stoker_engine_options *options) {
    const size_t count = options->source_count * options->field_count;
    stoker_column *const columns = allocate(owners, count, sizeof *columns);
    for (size_t index = 0; columns && index < count; index++) {
        PyObject *column = stored[index % options->field_count];
        if (PyList_Check(column)) {
            column = PyList_GetItem(column, (Py_ssize_t)(index / options->field_count));
        }
        if (!column || !describe_column(column, owners, &columns[index])) {
            return false;
        }
    }
    options->columns = columns;
    return columns != NULL;
}

bool describe_fields(PyObject *described, PyObject *owners, stoker_engine_options *options) {
    const size_t count = (size_t)PyTuple_Size(described);
    stoker_field *const fields = allocate(owners, count, sizeof *fields);
    PyObject **const stored = fields ? allocate(owners, count, sizeof(PyObject *)) : NULL;
    options->fields = fields;
    options->field_count = count;
    options->source_count = 1;
    for (size_t index = 0; stored && index < count; index++) {
        if (!describe_field(PyTuple_GetItem(described, (Py_ssize_t)index), owners, &fields[index],
                            &stored[index])) {
            return false;
        }
        if (PyList_Check(stored[index])) {
            options->source_count = (size_t)PyList_Size(stored[index]);
        }
    }
    return stored && describe_sources(stored, owners, options);
}
