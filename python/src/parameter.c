/* Python's objects as the values of parameters. */
#include "binding.h"

static bool read_dtype(PyObject *object, wick_value *value) {
    PyObject *name = PyUnicode_Check(object)
                         ? Py_NewRef(object)
                         : call_package("wick._foreign", "dtype_name", "(O)", object);
    Py_ssize_t length;
    const char *text = name ? PyUnicode_AsUTF8AndSize(name, &length) : NULL;
    wick_dtype dtype = WICK_NO_DTYPE;
    if (text && strlen(text) != (size_t)length)
        refuse("is %R, which is no dtype", name);
    else if (text && wick_dtype_parse(text, &dtype) != WICK_OK)
        refuse("is not valid: %s", wick_error_message());
    Py_XDECREF(name);
    *value = wick_dtype_value(dtype);
    return !PyErr_Occurred();
}

static bool is_sequence(PyObject *object) {
    return PyTuple_Check(object) || PyList_Check(object);
}

static bool read_entry(PyObject *object, int64_t *entry) {
    if (PyBool_Check(object) || !PyIndex_Check(object))
        return refuse("must be made of integers, not %s", Py_TYPE(object)->tp_name);
    *entry = PyLong_AsLongLong(object);
    return !PyErr_Occurred();
}

/* An integer among pairs stands for both of a pair. */
static bool read_pair(PyObject *object, int64_t *entries) {
    PyObject *pair =
        is_sequence(object) ? PySequence_Tuple(object) : PyTuple_Pack(2, object, object);
    const bool is_read =
        pair && (PyTuple_GET_SIZE(pair) == 2 || refuse("holds %R, which is not a pair", object)) &&
        read_entry(PyTuple_GET_ITEM(pair, 0), &entries[0]) &&
        read_entry(PyTuple_GET_ITEM(pair, 1), &entries[1]);
    Py_XDECREF(pair);
    return is_read;
}

static bool read_entries(PyObject *tuple, int64_t *entries, wick_value *value) {
    const Py_ssize_t length = PyTuple_GET_SIZE(tuple);
    bool has_pairs = false;
    for (Py_ssize_t i = 0; i < length; i++)
        has_pairs |= is_sequence(PyTuple_GET_ITEM(tuple, i));
    const Py_ssize_t count = has_pairs ? 2 * length : length;
    if (count > MAX_LIST)
        return refuse("has %zd entries, but a list holds up to %d", count, MAX_LIST);
    for (Py_ssize_t i = 0; i < length; i++)
        if (!(has_pairs ? read_pair(PyTuple_GET_ITEM(tuple, i), &entries[2 * i])
                        : read_entry(PyTuple_GET_ITEM(tuple, i), &entries[i])))
            return false;
    *value = wick_list((int)count, entries);
    return true;
}

static bool read_list(PyObject *object, int64_t *entries, wick_value *value) {
    if (!is_sequence(object)) {
        *value = wick_int(0);
        return read_entry(object, &value->as.i);
    }
    PyObject *tuple = PySequence_Tuple(object); /* reading an entry could change a list */
    const bool is_read = tuple && read_entries(tuple, entries, value);
    Py_XDECREF(tuple);
    return is_read;
}

bool read_parameter(PyObject *object, wick_param_kind kind, int64_t *entries, wick_value *value) {
    switch (kind) {
    case WICK_PARAM_DTYPE: return read_dtype(object, value);
    case WICK_PARAM_LIST: return read_list(object, entries, value);
    default: return read_value(object, value);
    }
}
