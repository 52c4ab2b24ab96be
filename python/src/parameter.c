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

/* A new reference to the Python number in a scalar or an array of one element, so that the rules
 * are the same for every library; or to the object itself. */
static PyObject *plain_item(PyObject *object) {
    if (PyLong_Check(object) || PyFloat_Check(object) || !PyObject_HasAttrString(object, "item"))
        return Py_NewRef(object);
    return PyObject_CallMethod(object, "item", NULL);
}

static bool read_entry(PyObject *object, int64_t *entry) {
    PyObject *item = plain_item(object);
    if (item && (PyBool_Check(item) || !PyIndex_Check(item)))
        refuse("must be made of integers, not %s", Py_TYPE(item)->tp_name);
    else if (item)
        *entry = PyLong_AsLongLong(item);
    Py_XDECREF(item);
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

/* One pair stands for every axis, as in numpy.pad. */
static bool read_pairs(PyObject *tuple, int pair_count, int64_t *entries, wick_value *value) {
    const Py_ssize_t length = PyTuple_GET_SIZE(tuple);
    if (pair_count == 0)
        return refuse("must be an integer or a flat list of them, not %R", tuple);
    if (length != 1 && length != pair_count)
        return refuse("has %zd pairs, but must have one, or one for each of %d", length,
                      pair_count);
    for (Py_ssize_t axis = 0; axis < pair_count; axis++)
        if (!read_pair(PyTuple_GET_ITEM(tuple, axis % length), &entries[2 * axis]))
            return false;
    *value = wick_list(2 * pair_count, entries);
    return true;
}

static bool read_entries(PyObject *tuple, int pair_count, int64_t *entries, wick_value *value) {
    const Py_ssize_t count = PyTuple_GET_SIZE(tuple);
    for (Py_ssize_t i = 0; i < count; i++)
        if (is_sequence(PyTuple_GET_ITEM(tuple, i)))
            return read_pairs(tuple, pair_count, entries, value);
    if (count > MAX_LIST)
        return refuse("has %zd entries, but a list holds up to %d", count, MAX_LIST);
    for (Py_ssize_t i = 0; i < count; i++)
        if (!read_entry(PyTuple_GET_ITEM(tuple, i), &entries[i]))
            return false;
    *value = wick_list((int)count, entries);
    return true;
}

static bool read_list(PyObject *object, int pair_count, int64_t *entries, wick_value *value) {
    if (!is_sequence(object)) {
        *value = wick_int(0);
        return read_entry(object, &value->as.i);
    }
    PyObject *tuple = PySequence_Tuple(object); /* reading an entry could change a list */
    const bool is_read = tuple && read_entries(tuple, pair_count, entries, value);
    Py_XDECREF(tuple);
    return is_read;
}

bool is_axis(const wick_param_info *param) {
    return strcmp(param->name, "axis") == 0;
}

static bool read_number(PyObject *object, const wick_param_info *param, wick_value *value) {
    PyObject *item = plain_item(object);
    const bool is_read =
        item && (PyBool_Check(item) && is_axis(param) ? refuse("must be an integer, not bool")
                                                      : read_value(item, value));
    Py_XDECREF(item);
    return is_read;
}

bool read_parameter(PyObject *object, const wick_param_info *param, int64_t *entries,
                    wick_value *value) {
    switch (param->kind) {
    case WICK_PARAM_DTYPE:
    case WICK_PARAM_PRECISION: return read_dtype(object, value);
    case WICK_PARAM_LIST: return read_list(object, param->pair_count, entries, value);
    default: return read_number(object, param, value);
    }
}
