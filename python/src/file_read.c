/* An open tensor file, which is closed when the last array that views it has gone. */
#include "files.h"

typedef struct file_object {
    PyObject ob_base;
    wick_file *file;
    wick_file_info info;
    int is_for_torch;
} file_object;

static PyObject *open_file(PyTypeObject *type, PyObject *values, PyObject *keywords) {
    (void)keywords;
    const char *path, *module, *raw;
    int is_for_torch;
    wick_file_options options = {.size = sizeof options};
    if (!PyArg_ParseTuple(values, "yyzp", &path, &module, &raw, &is_for_torch) ||
        (*module && !core->succeeded(wick_module_load(module, &options.module))) ||
        (raw && !core->succeeded(wick_dtype_parse(raw, &options.raw_dtype))))
        return NULL;
    options.is_writable = is_for_torch; /* which has no read-only tensors */
    file_object *opened = (file_object *)type->tp_alloc(type, 0);
    if (!opened)
        return NULL;
    opened->is_for_torch = is_for_torch;
    opened->info.size = sizeof opened->info;
    PyThreadState *thread = PyEval_SaveThread();
    const wick_status status = wick_file_open(path, &options, &opened->file);
    PyEval_RestoreThread(thread);
    if (!core->succeeded(status == WICK_OK ? wick_file_describe(opened->file, &opened->info)
                                           : status))
        Py_CLEAR(opened);
    return (PyObject *)opened;
}

static void close_file(PyObject *self) {
    wick_file_close(((file_object *)self)->file);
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

/* Turns the view of a quantized weight into that of its bytes. */
static void view_as_bytes(wick_tensor *x) {
    wick_format_info format = {.size = sizeof format};
    wick_format_describe(x->format, &format);
    x->shape[x->rank - 1] = x->shape[x->rank - 1] / format.block * format.block_bytes;
    x->dtype = WICK_U8;
    x->format = NULL;
}

/* The array or a DLPack capsule, and the name of the format or of the codes that it has, if any. */
static PyObject *view(PyObject *self, PyObject *values) {
    const file_object *opened = (file_object *)self;
    Py_ssize_t index;
    wick_file_tensor_info info;
    wick_tensor x;
    if (!PyArg_ParseTuple(values, "n", &index) || !read_index(self, index, &info))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const wick_status status =
        (info.has_codes ? wick_file_codes : wick_file_tensor)(opened->file, info.name, &x);
    PyEval_RestoreThread(thread);
    if (!core->succeeded(status))
        return NULL;
    const char *type = info.has_codes || x.format ? info.type : NULL;
    if (x.format)
        view_as_bytes(&x);
    PyObject *array = opened->is_for_torch ? core->new_capsule(&x, self, true, false)
                                           : core->share_numpy(&x, self);
    if (!array)
        core->blame("load", info.name);
    return array ? Py_BuildValue("Nz", array, type) : NULL;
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
