/* An open tensor file, which is closed when the last array that views it has gone. */
#include "files.h"

typedef struct file_object {
    PyObject ob_base;
    wick_file *file;
    wick_file_info info;
    int is_for_torch;
    PyObject *owner; /* of `file`, if that is another's stored one */
    int *uses;       /* for each joined weight, the arrays that view it */
} file_object;

static PyObject *finish_opening(file_object *opened, wick_status status) {
    opened->info.size = sizeof opened->info;
    if (core->succeeded(status == WICK_OK ? wick_file_describe(opened->file, &opened->info)
                                          : status) &&
        ((opened->uses = PyMem_Calloc(opened->info.tensor_count + 1, sizeof(int))) ||
         PyErr_NoMemory()))
        return (PyObject *)opened;
    Py_DECREF(opened);
    return NULL;
}

static PyObject *open_file(PyTypeObject *type, PyObject *values, PyObject *keywords) {
    (void)keywords;
    const char *path, *module, *raw;
    int is_for_torch, joins;
    wick_file_options options = {.size = sizeof options};
    if (!PyArg_ParseTuple(values, "yyzppz", &path, &module, &raw, &is_for_torch, &joins,
                          &options.checkpoint) ||
        (*module && !core->succeeded(wick_module_load(module, &options.module))) ||
        (raw && !core->succeeded(wick_dtype_parse(raw, &options.raw_dtype))))
        return NULL;
    options.is_writable = is_for_torch; /* which has no read-only tensors */
    options.joining = joins ? WICK_JOIN_ALL : WICK_JOIN_NONE;
    file_object *opened = (file_object *)type->tp_alloc(type, 0);
    if (!opened)
        return NULL;
    opened->is_for_torch = is_for_torch;
    PyThreadState *thread = PyEval_SaveThread();
    const wick_status status = wick_file_open(path, &options, &opened->file);
    PyEval_RestoreThread(thread);
    return finish_opening(opened, status);
}

static PyObject *open_stored(PyObject *self, PyObject *unused) {
    (void)unused;
    const file_object *whole = (file_object *)self;
    file_object *opened = (file_object *)Py_TYPE(self)->tp_alloc(Py_TYPE(self), 0);
    if (!opened)
        return NULL;
    opened->file = wick_file_stored(whole->file);
    opened->is_for_torch = whole->is_for_torch;
    opened->owner = Py_NewRef(self);
    return finish_opening(opened, WICK_OK);
}

static void close_file(PyObject *self) {
    const file_object *opened = (file_object *)self;
    if (opened->owner)
        Py_DECREF(opened->owner);
    else
        wick_file_close(opened->file);
    PyMem_Free(opened->uses);
    Py_TYPE(self)->tp_free(self);
}

/* A file's text may hold any bytes, and these come back as they were when it is written. */
static PyObject *new_text(const char *text, size_t length) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "surrogateescape");
}

static PyObject *new_name(const char *name) {
    return new_text(name, strlen(name));
}

static PyObject *name_item(const void *file, int index) {
    wick_file_tensor_info info = {.size = sizeof info};
    wick_file_describe_tensor(file, (size_t)index, &info);
    return new_name(info.name);
}

static PyObject *list_names(PyObject *self, PyObject *unused) {
    (void)unused;
    const file_object *opened = (file_object *)self;
    return tabulate(name_item, opened->file, (int)opened->info.tensor_count);
}

static bool read_index(PyObject *self, Py_ssize_t index, wick_file_tensor_info *info) {
    *info = (wick_file_tensor_info){.size = sizeof *info};
    return core->succeeded(
        wick_file_describe_tensor(((file_object *)self)->file, (size_t)index, info));
}

static PyObject *describe(PyObject *self, PyObject *values) {
    Py_ssize_t index;
    wick_file_tensor_info info;
    if (!PyArg_ParseTuple(values, "n", &index) || !read_index(self, index, &info))
        return NULL;
    const wick_tensor *x = &info.tensor;
    return Py_BuildValue(
        "NNnN", new_name(info.type), x->rank < 0 ? Py_NewRef(Py_None) : tuple_of(x->shape, x->rank),
        (Py_ssize_t)info.bytes, info.problem ? new_name(info.problem) : Py_NewRef(Py_None));
}

static PyObject *part_item(const void *names, int index) {
    return new_name(((const char *const *)names)[index]);
}

/* A joined weight's checkpoint, the names of its parts, and its note; or None for another tensor.
 */
static PyObject *describe_parts(PyObject *self, PyObject *values) {
    Py_ssize_t index;
    wick_file_tensor_info info;
    wick_checkpoint_info checkpoint = {.size = sizeof checkpoint};
    if (!PyArg_ParseTuple(values, "n", &index) || !read_index(self, index, &info))
        return NULL;
    if (!info.checkpoint)
        return Py_NewRef(Py_None);
    int count = 0;
    while (info.parts[count])
        count++;
    wick_checkpoint_describe(info.checkpoint, &checkpoint);
    return Py_BuildValue("sNs", checkpoint.name, tabulate(part_item, info.parts, count), info.note);
}

static void end_use(PyObject *use) {
    file_object *opened = PyCapsule_GetContext(use);
    int *uses = PyCapsule_GetPointer(use, NULL);
    wick_file_tensor_info info = {.size = sizeof info};
    wick_file_describe_tensor(opened->file, (size_t)(uses - opened->uses), &info);
    if (--*uses == 0)
        wick_file_release(opened->file, info.name);
    Py_DECREF(opened);
}

/* A joined weight is a copy, so it is freed with its last array, though the file stays open. */
static PyObject *begin_use(file_object *opened, Py_ssize_t index) {
    PyObject *use = PyCapsule_New(&opened->uses[index], NULL, end_use);
    if (use) {
        PyCapsule_SetContext(use, Py_NewRef(opened));
        opened->uses[index]++;
    }
    return use;
}

/* Turns the view of a quantized weight into that of its bytes. */
static void view_as_bytes(wick_tensor *x, const wick_format_info *format) {
    int64_t *length = &x->shape[x->rank - 1];
    *length =
        (format->columns ? format->stored_columns : *length) / format->block * format->block_bytes;
    x->dtype = WICK_U8;
    x->format = NULL;
}

static PyObject *view_for(const file_object *opened, const wick_file_tensor_info *info,
                          PyObject *owner) {
    wick_format_info format = {.size = sizeof format};
    wick_tensor x;
    PyThreadState *thread = PyEval_SaveThread();
    const wick_status status =
        (info->has_codes ? wick_file_codes : wick_file_tensor)(opened->file, info->name, &x);
    PyEval_RestoreThread(thread);
    if (!core->succeeded(status))
        return NULL;
    const char *type = info->has_codes || x.format ? info->type : NULL;
    if (x.format) {
        wick_format_describe(x.format, &format);
        view_as_bytes(&x, &format);
    }
    PyObject *array = opened->is_for_torch ? core->new_capsule(&x, owner, true, false)
                                           : core->share_numpy(&x, owner);
    if (!array)
        core->blame("load", info->name);
    const char *columns = format.columns ? (const char *)format.columns : "";
    const Py_ssize_t bytes = (Py_ssize_t)format.stored_columns * (Py_ssize_t)sizeof(int32_t);
    return array ? Py_BuildValue("Nzy#", array, type, columns, bytes) : NULL;
}

/* The array or a DLPack capsule; the name of the format or of the codes that it has, if any; and
 * the bytes of any column map. */
static PyObject *view(PyObject *self, PyObject *values) {
    file_object *opened = (file_object *)self;
    Py_ssize_t index;
    wick_file_tensor_info info;
    if (!PyArg_ParseTuple(values, "n", &index) || !read_index(self, index, &info))
        return NULL;
    PyObject *owner = info.checkpoint ? begin_use(opened, index) : Py_NewRef(self);
    PyObject *viewed = owner ? view_for(opened, &info, owner) : NULL;
    Py_XDECREF(owner);
    return viewed;
}

static PyObject *string_item(const void *strings, int index) {
    const wick_string *string = (const wick_string *)strings + index;
    return new_text(string->text, string->length);
}

/* The key; whether it is an array; its count; the dtype of numbers; and strings, or else bytes. */
static PyObject *metadata_item(const void *file, int index) {
    wick_metadata item = {.size = sizeof item};
    wick_file_metadata(file, (size_t)index, &item);
    return Py_BuildValue("NNnzN", new_name(item.key), PyBool_FromLong(item.is_array),
                         (Py_ssize_t)item.count, wick_dtype_name(item.dtype),
                         item.kind == WICK_METADATA_STRING
                             ? tabulate(string_item, item.data, (int)item.count)
                             : PyBytes_FromStringAndSize(item.data, (Py_ssize_t)item.bytes));
}

static PyObject *list_metadata(PyObject *self, PyObject *unused) {
    (void)unused;
    const file_object *opened = (file_object *)self;
    return tabulate(metadata_item, opened->file, (int)opened->info.metadata_count);
}

static PyObject *get_type(PyObject *self, void *unused) {
    (void)unused;
    return PyUnicode_FromString(wick_file_type_name(((file_object *)self)->info.type));
}

static PyGetSetDef attributes[] = {{.name = "type", .get = get_type}, {0}};

static PyMethodDef methods[] = {{"names", list_names, METH_NOARGS, NULL},
                                {"describe", describe, METH_VARARGS, NULL},
                                {"describe_parts", describe_parts, METH_VARARGS, NULL},
                                {"stored", open_stored, METH_NOARGS, NULL},
                                {"view", view, METH_VARARGS, NULL},
                                {"metadata", list_metadata, METH_NOARGS, NULL},
                                {0}};

PyTypeObject file_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "wick._files_core.File",
    .tp_basicsize = sizeof(file_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = open_file,
    .tp_dealloc = close_file,
    .tp_getset = attributes,
    .tp_methods = methods,
};
