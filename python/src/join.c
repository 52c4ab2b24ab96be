/* Checkpoints, and joining their tensors. wick._checkpoints builds the public names on these. */
#include "binding.h"

enum {
    MOST_NAMED = 32 /* tensors, or settings */
};

static PyObject *name_item(const void *names, int index) {
    return PyUnicode_FromString(((const char *const *)names)[index]);
}

static PyObject *names_of(const char *const *names) {
    int count = 0;
    while (names[count])
        count++;
    return tabulate(name_item, names, count);
}

static PyObject *part_item(const void *parts, int index) {
    const wick_part_info *part = (const wick_part_info *)parts + index;
    return Py_BuildValue("NN", names_of(part->names), PyBool_FromLong(part->holds_settings));
}

static PyObject *new_checkpoint(const wick_checkpoint *checkpoint, PyObject *origin) {
    wick_checkpoint_info info = {.size = sizeof info};
    wick_checkpoint_describe(checkpoint, &info);
    return call_package("wick._checkpoints", "Checkpoint", "(sszNNNO)", info.name, info.doc,
                        info.weight, tabulate(part_item, info.parts, info.part_count),
                        names_of(info.settings),
                        PyCapsule_New((void *)checkpoint, "wick.Checkpoint", NULL), origin);
}

bool add_checkpoints(PyObject *dict, const wick_module *module, PyObject *origin) {
    bool is_added = true;
    for (int i = 0; is_added && wick_module_checkpoint(module, i); i++) {
        PyObject *checkpoint = new_checkpoint(wick_module_checkpoint(module, i), origin);
        is_added = checkpoint && PyDict_SetItem(dict, checkpoint, checkpoint) == 0;
        Py_XDECREF(checkpoint);
    }
    return is_added;
}

typedef struct joining {
    const wick_checkpoint *checkpoint;
    wick_parts parts;
    const char *names[MOST_NAMED];
    wick_tensor tensors[MOST_NAMED], weight;
    wick_param settings[MOST_NAMED];
    int64_t entries[MOST_NAMED][MAX_LIST];
    PyObject *holds[MOST_NAMED], *blocks, *blocks_hold, *context_owner;
} joining;

static bool read_tensors(joining *join, PyObject *given) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(given); i++) {
        PyObject *array;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(given, i), "sO", &join->names[i], &array))
            return false;
        if (!view_weight(array, &join->tensors[i], &join->holds[i], &(void *){0}))
            return blame("join", join->names[i]);
    }
    return true;
}

static bool read_settings(joining *join, PyObject *given) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(given); i++) {
        wick_param *setting = &join->settings[i];
        PyObject *value;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(given, i), "sO", &setting->name, &value))
            return false;
        const wick_param_info list = {.name = setting->name, .kind = WICK_PARAM_LIST};
        if (PyFloat_Check(value))
            setting->value = wick_float(PyFloat_AS_DOUBLE(value));
        else if (!read_parameter(value, &list, join->entries[i], &setting->value))
            return blame("join", setting->name);
    }
    return true;
}

/* The blocks; their format's name, and whether it is built in; and the bytes of any column map. */
static PyObject *run(joining *join, PyObject *allocate) {
    wick_tensor *weight = &join->weight, memory;
    wick_format_info info = {.size = sizeof info}, own = {.size = sizeof own};
    wick_context *context;
    if (!(join->context_owner = hold_context((wick_device){0}, NULL, &context)) ||
        !succeeded(wick_join_infer(context, join->checkpoint, &join->parts, weight)))
        return NULL;
    wick_format_describe(weight->format, &info);
    const wick_format *format = info.unmapped ? info.unmapped : weight->format, *builtin;
    wick_format_describe(format, &own);
    const int64_t stored = info.columns ? info.stored_columns : weight->shape[weight->rank - 1];
    join->blocks = PyObject_CallFunction(allocate, "NL", tuple_of(weight->shape, weight->rank - 1),
                                         (long long)stored / info.block * info.block_bytes);
    if (!join->blocks || !view_weight(join->blocks, &memory, &join->blocks_hold, &(void *){0}))
        return NULL;
    weight->data = memory.data;
    PyThreadState *thread = PyEval_SaveThread();
    const wick_status status = wick_join(context, join->checkpoint, &join->parts, weight);
    PyEval_RestoreThread(thread);
    if (!succeeded(status))
        return NULL;
    wick_find_format(own.name, &builtin);
    return Py_BuildValue("OsNy#", join->blocks, own.name, PyBool_FromLong(builtin == format),
                         info.columns ? (const char *)info.columns : "",
                         (Py_ssize_t)info.stored_columns * (Py_ssize_t)sizeof(int32_t));
}

PyObject *join(PyObject *module, PyObject *values) {
    (void)module;
    PyObject *handle, *tensors, *settings, *allocate;
    if (!PyArg_ParseTuple(values, "OO!O!O", &handle, &PyTuple_Type, &tensors, &PyTuple_Type,
                          &settings, &allocate))
        return NULL;
    const size_t count = (size_t)PyTuple_GET_SIZE(tensors),
                 set = (size_t)PyTuple_GET_SIZE(settings);
    joining call = {.checkpoint = PyCapsule_GetPointer(handle, "wick.Checkpoint")};
    call.parts =
        (wick_parts){sizeof call.parts, call.names, call.tensors, count, call.settings, set};
    const bool is_read =
        call.checkpoint &&
        (count + set <= MOST_NAMED ||
         refuse("join: %zu tensors and settings are too many for one weight", count + set)) &&
        read_tensors(&call, tensors) && read_settings(&call, settings);
    PyObject *result = is_read ? run(&call, allocate) : NULL;
    wick_format_release(call.weight.format);
    for (int i = 0; i < MOST_NAMED; i++)
        let_go_of(call.holds[i]);
    let_go_of(call.blocks_hold);
    let_go_of(call.blocks);
    Py_XDECREF(call.context_owner);
    return result;
}
