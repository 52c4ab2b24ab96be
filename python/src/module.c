/* wick._core: the extension module's functions and types. */
#include "binding.h"

static PyObject *builtins(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return ops_of(wick_builtins(), Py_None);
}

static PyObject *formats(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *found = PyDict_New();
    if (found && !add_formats(found, wick_builtins(), Py_None))
        Py_CLEAR(found);
    return found;
}

static PyObject *checkpoints(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *found = PyDict_New();
    if (found && !add_checkpoints(found, wick_builtins(), Py_None))
        Py_CLEAR(found);
    return found;
}

/* A module stays loaded, since nothing can know when the last of its calls has run on a GPU. */
static PyObject *load(PyObject *module, PyObject *values) {
    (void)module;
    PyObject *path, *origin;
    const wick_module *loaded;
    if (!PyArg_ParseTuple(values, "O&O", PyUnicode_FSConverter, &path, &origin))
        return NULL;
    const bool is_loaded = succeeded(wick_module_load(PyBytes_AS_STRING(path), &loaded));
    Py_DECREF(path);
    PyObject *members = is_loaded ? ops_of(loaded, origin) : NULL;
    if (members &&
        !(add_formats(members, loaded, origin) && add_checkpoints(members, loaded, origin)))
        Py_CLEAR(members);
    return members;
}

static PyObject *why_missing(PyObject *module, PyObject *values) {
    (void)module;
    const char *name;
    const wick_op *op;
    if (!PyArg_ParseTuple(values, "s", &name))
        return NULL;
    const bool is_left_out = wick_find(name, &op) == WICK_ERROR_UNSUPPORTED;
    return Py_BuildValue("z", is_left_out ? wick_error_message() : NULL);
}

static PyMethodDef functions[] = {
    {"builtins", builtins, METH_NOARGS, "The built-in ops, by name."},
    {"formats", formats, METH_NOARGS, "The built-in formats, by name."},
    {"checkpoints", checkpoints, METH_NOARGS, "The built-in checkpoints, by name."},
    {"join", join, METH_VARARGS, "Joins a checkpoint's tensors, in memory that a function gives."},
    {"load", load, METH_VARARGS, "The ops and formats of a module from `wick build`, by name."},
    {"map_columns", map_columns, METH_VARARGS, "The handle of a format with a column map."},
    {"pack", pack, METH_VARARGS, "Packs a weight, given an op and a dict of its parameters."},
    {"why_missing", why_missing, METH_VARARGS, "Why this build left an op out, or None."},
    {"describe_context", describe_context, METH_NOARGS, "The CPU target and the thread count."},
    {"set_threads", set_threads, METH_O,
     "set_threads($module, count, /)\n--\n\n"
     "Sets how many threads later calls may use, in the whole process. 0 restores the default:\n"
     "WICK_THREADS, or else the CPUs that the process may use. Running calls are not disturbed."},
    {"synchronize", synchronize, METH_O, "Waits for a GPU, or given None for all that were used."},
    {"start_trace", start_trace, METH_VARARGS, "Starts a trace, given its path and its limit."},
    {"stop_trace", stop_trace, METH_NOARGS, "Ends the trace, and raises if it dropped events."},
    {"flush_trace", flush_trace, METH_NOARGS,
     "flush_trace($module, /)\n--\n\n"
     "Returns once the calls so far are in the trace's file, as they must be before os._exit."},
    {"is_tracing", is_tracing, METH_NOARGS,
     "is_tracing($module, /)\n--\n\nWhether a trace is being recorded."},
    {0}};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT, .m_name = "wick._core", .m_size = -1, .m_methods = functions};

static const core_functions shared = {succeeded, blame, view_weight, share_numpy, new_capsule};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    PyObject *module = PyModule_Create(&definition);
    PyObject *dlpack_version = Py_BuildValue("ii", DL_MAJOR, DL_MINOR);
    PyObject *capsule = PyCapsule_New((void *)&shared, CORE_FUNCTIONS, NULL);
    error_type =
        module ? PyErr_NewExceptionWithDoc("wick.Error", "Any failure in Wick.", NULL, NULL) : NULL;
    defers_errors = error_type ? PyContextVar_New("wick.defers_errors", NULL) : NULL;
    if (!defers_errors || PyModule_AddObjectRef(module, "defers_errors", defers_errors) != 0 ||
        PyModule_AddObjectRef(module, "_functions", capsule) != 0 ||
        PyModule_AddObjectRef(module, "Error", error_type) != 0 ||
        PyModule_AddType(module, &op_type) != 0 || PyModule_AddType(module, &array_type) != 0 ||
        PyModule_AddType(module, &blocks_type) != 0 ||
        PyModule_AddType(module, &packed_type) != 0 || PyModule_AddType(module, &span_type) != 0 ||
        PyModule_AddStringConstant(module, "version", wick_version()) != 0 ||
        PyModule_AddObjectRef(module, "dlpack_version", dlpack_version) != 0)
        Py_CLEAR(module);
    Py_XDECREF(dlpack_version);
    Py_XDECREF(capsule);
    return module;
}
