/* Writing a tensor file, from the tuples that wick._files has made of its contents. */
#include "files.h"

typedef struct draft {
    wick_file_contents contents;
    const char **names, **code_types;
    wick_tensor *tensors;
    wick_metadata *metadata;
    PyObject *holds; /* a list of what keeps the memory above alive */
    PyThreadState *thread;
} draft;

/* Takes the reference. */
static bool hold(draft *file, PyObject *object) {
    const bool is_held = object && PyList_Append(file->holds, object) == 0;
    Py_XDECREF(object);
    return is_held;
}

static void *allocate(draft *file, size_t count, size_t size) {
    PyObject *memory = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)(count * size));
    return hold(file, memory) ? PyByteArray_AsString(memory) : NULL;
}

/* The name; an array or a quantized weight; and the type of its codes, or None. */
static bool read_tensor(draft *file, PyObject *given, size_t index) {
    PyObject *array, *owner = NULL;
    if (!PyArg_ParseTuple(given, "yOz", &file->names[index], &array, &file->code_types[index]))
        return false;
    const bool is_viewed = core->view_weight(array, &file->tensors[index], &owner, &(void *){0});
    if (is_viewed)
        return !owner || hold(file, owner);
    let_go_of(owner);
    return core->blame("save", file->names[index]);
}

static bool read_strings(draft *file, PyObject *given, wick_metadata *item) {
    item->kind = WICK_METADATA_STRING;
    item->count = (size_t)PyTuple_GET_SIZE(given);
    wick_string *strings = allocate(file, item->count, sizeof *strings);
    for (size_t i = 0; strings && i < item->count; i++) {
        Py_ssize_t length;
        if (!PyArg_Parse(PyTuple_GET_ITEM(given, i), "y#", &strings[i].text, &length))
            return false;
        strings[i].length = (size_t)length;
    }
    item->data = strings;
    return strings != NULL;
}

/* As File.metadata gives one, but with bytes for text. */
static bool read_item(draft *file, PyObject *given, wick_metadata *item) {
    int is_array;
    Py_ssize_t count, bytes;
    const char *dtype, *data;
    PyObject *values;
    *item = (wick_metadata){.size = sizeof *item};
    if (!PyArg_ParseTuple(given, "ypnzO", &item->key, &is_array, &count, &dtype, &values))
        return false;
    item->is_array = is_array;
    if (PyTuple_Check(values))
        return read_strings(file, values, item);
    if (!PyArg_Parse(values, "y#", &data, &bytes))
        return false;
    item->kind = dtype ? WICK_METADATA_NUMBER : WICK_METADATA_NESTED;
    item->count = (size_t)count;
    item->data = data;
    item->bytes = (size_t)bytes;
    return !dtype || core->succeeded(wick_dtype_parse(dtype, &item->dtype));
}

static bool read_contents(draft *file, PyObject *tensors, PyObject *metadata) {
    wick_file_contents *contents = &file->contents;
    const size_t count = contents->tensor_count = (size_t)PyTuple_GET_SIZE(tensors);
    const size_t items = contents->metadata_count = (size_t)PyTuple_GET_SIZE(metadata);
    bool is_read =
        (contents->names = file->names = allocate(file, count, sizeof(char *))) &&
        (contents->code_types = file->code_types = allocate(file, count, sizeof(char *))) &&
        (contents->tensors = file->tensors = allocate(file, count, sizeof(wick_tensor))) &&
        (contents->metadata = file->metadata = allocate(file, items, sizeof(wick_metadata)));
    for (size_t i = 0; is_read && i < count; i++)
        is_read = read_tensor(file, PyTuple_GET_ITEM(tensors, i), i);
    for (size_t i = 0; is_read && i < items; i++)
        is_read = read_item(file, PyTuple_GET_ITEM(metadata, i), &file->metadata[i]);
    return is_read;
}

/* Whether a signal's handler has raised, as Ctrl-C's does. */
static bool is_interrupted(void *state) {
    draft *file = state;
    PyEval_RestoreThread(file->thread);
    const bool has_raised = PyErr_Occurred() || PyErr_CheckSignals() != 0;
    file->thread = PyEval_SaveThread();
    return has_raised;
}

static bool write_draft(draft *file, const char *path) {
    file->thread = PyEval_SaveThread();
    const wick_status status = wick_file_write(path, &file->contents);
    PyEval_RestoreThread(file->thread);
    return !PyErr_Occurred() && core->succeeded(status);
}

PyObject *write_file(PyObject *module, PyObject *values) {
    (void)module;
    const char *path;
    PyObject *tensors, *metadata;
    Py_ssize_t shard_bytes;
    if (!PyArg_ParseTuple(values, "yO!O!n", &path, &PyTuple_Type, &tensors, &PyTuple_Type,
                          &metadata, &shard_bytes))
        return NULL;
    draft file = {.contents = {.size = sizeof file.contents,
                               .state = &file,
                               .shard_bytes = (size_t)shard_bytes,
                               .is_cancelled = is_interrupted},
                  .holds = PyList_New(0)};
    const bool is_written =
        file.holds && read_contents(&file, tensors, metadata) && write_draft(&file, path);
    let_go_of(file.holds);
    return is_written ? Py_NewRef(Py_None) : NULL;
}
