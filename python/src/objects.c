/* Building tuples, and reaching the parts of the package that are written in Python. */
#include "binding.h"

PyObject *tabulate(item_function *item, const void *from, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *next = item(from, i);
        if (next)
            PyTuple_SET_ITEM(tuple, i, next);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *integer_item(const void *numbers, int index) {
    return PyLong_FromLongLong(((const int64_t *)numbers)[index]);
}

PyObject *tuple_of(const int64_t *numbers, int count) {
    return tabulate(integer_item, numbers, count);
}

void let_go_of(PyObject *object) {
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    Py_XDECREF(object);
    PyErr_Restore(type, exception, traceback);
}

PyObject *call_package(const char *module, const char *function, const char *format, ...) {
    /* PyImport_ImportModule alone would take a microsecond, even with the module loaded. */
    static PyObject *imported;
    if (!imported && !(imported = PyDict_New()))
        return NULL;
    PyObject *found = PyDict_GetItemString(imported, module);
    if (!found) {
        found = PyImport_ImportModule(module);
        const bool is_kept = found && PyDict_SetItemString(imported, module, found) == 0;
        Py_XDECREF(found);
        if (!is_kept)
            return NULL;
    }
    va_list values;
    va_start(values, format);
    PyObject *tuple = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *callable = tuple ? PyObject_GetAttrString(found, function) : NULL;
    PyObject *result = callable ? PyObject_Call(callable, tuple, NULL) : NULL;
    Py_XDECREF(callable);
    Py_XDECREF(tuple);
    return result;
}
