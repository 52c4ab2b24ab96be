/* op(..., return_X=True), which calls the op NAME_with_X instead. */
#include "binding.h"

/* Calls `op` with all of the arguments but one keyword. */
static PyObject *call_without(PyObject *op, PyObject *const *values, Py_ssize_t positional,
                              PyObject *keywords, Py_ssize_t dropped) {
    const Py_ssize_t count = PyTuple_GET_SIZE(keywords) - 1;
    PyObject *kept[MAX_ARGUMENTS];
    if (positional + count > MAX_ARGUMENTS) {
        refuse("%s: there are too many arguments", ((op_object *)op)->info.name);
        return NULL;
    }
    PyObject *names = PyTuple_New(count);
    if (!names)
        return NULL;
    for (Py_ssize_t i = 0; i < positional + count; i++)
        kept[i] = values[i + (i >= positional + dropped)];
    for (Py_ssize_t i = 0; i < count; i++)
        PyTuple_SET_ITEM(names, i, Py_NewRef(PyTuple_GET_ITEM(keywords, i + (i >= dropped))));
    PyObject *result = PyObject_Vectorcall(op, kept, (size_t)positional, names);
    Py_DECREF(names);
    return result;
}

static PyObject *call_either(PyObject *op, PyObject *const *values, size_t flags,
                             PyObject *keywords) {
    const Py_ssize_t positional = PyVectorcall_NARGS(flags);
    for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); i++) {
        PyObject *fuller = PyDict_GetItem(((op_object *)op)->fuller, PyTuple_GET_ITEM(keywords, i));
        if (!fuller)
            continue;
        const int is_wanted = PyObject_IsTrue(values[positional + i]);
        return is_wanted < 0
                   ? NULL
                   : call_without(is_wanted ? fuller : op, values, positional, keywords, i);
    }
    return call_op(op, values, flags, keywords);
}

/* An argument of the op's own keeps its name. */
static bool add_flag(op_object *op, const char *result, PyObject *fuller) {
    PyObject *flag = PyUnicode_FromFormat("return_%s", result);
    const int is_taken = flag ? PySequence_Contains(op->arguments, flag) : -1;
    const bool is_added = is_taken == 0 && (op->fuller || (op->fuller = PyDict_New())) &&
                          PyDict_SetItem(op->fuller, flag, fuller) == 0;
    if (is_added)
        op->vectorcall = call_either;
    Py_XDECREF(flag);
    return is_added || is_taken > 0;
}

bool link_fuller_ops(PyObject *ops) {
    static const char with[] = "_with_";
    PyObject *fuller;
    for (Py_ssize_t next = 0; PyDict_Next(ops, &next, NULL, &fuller);) {
        const char *name = ((op_object *)fuller)->info.name;
        for (const char *end = strstr(name, with); end; end = strstr(end + 1, with)) {
            PyObject *stem = PyUnicode_FromStringAndSize(name, end - name);
            if (!stem)
                return false;
            PyObject *op = PyDict_GetItem(ops, stem);
            Py_DECREF(stem);
            if (op && !add_flag((op_object *)op, end + strlen(with), fuller))
                return false;
        }
    }
    return true;
}
